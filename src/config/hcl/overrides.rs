//! Merging the blocks of an override file into the others.

use super::settings::kind_of;
use crate::lang::{Block, Body, Error, Name};

/// These are merged argument by argument. Any other nested block takes the place of all of its kind.
const MERGED: [&str; 2] = ["lifecycle", "required_providers"];

pub fn merge(blocks: &mut Vec<Block>, new: Block) -> Result<(), Error> {
    let lacks_a_base = |at| Error::new(at, "this overrides nothing that the module's other files have");
    match &*new.kind {
        "moved" | "import" | "removed" | "check" => {
            return Err(Error::new(new.at, format!("a {} block can't stand in an override file", new.kind)));
        }
        "locals" => {
            for attribute in new.body.attributes {
                let mut all =
                    blocks.iter_mut().filter(|it| it.kind == new.kind).flat_map(|it| &mut it.body.attributes);
                let base =
                    all.find(|it| it.name == attribute.name).ok_or_else(|| lacks_a_base(attribute.at))?;
                *base = attribute;
            }
        }
        // Its parts may be spread over several blocks.
        "terraform" => {
            for base in blocks.iter_mut().filter(|it| it.kind == new.kind) {
                take_out(&mut base.body, &new.body);
            }
            blocks.push(new);
        }
        _ => match blocks
            .iter_mut()
            .find(|it| it.kind == new.kind && it.labels == new.labels && alias(it) == alias(&new))
        {
            Some(base) => merge_bodies(&mut base.body, new.body),
            None if &*new.kind == "provider" && alias(&new).is_none() => blocks.push(new),
            None => return Err(lacks_a_base(new.at)),
        },
    }
    Ok(())
}

fn alias(block: &Block) -> Option<&Name> {
    block.body.value("alias").filter(|_| &*block.kind == "provider")?.as_constant()?.as_text()
}

/// Removes from `base` what `new` sets.
fn take_out(base: &mut Body, new: &Body) {
    base.attributes.retain(|it| new.attribute(&it.name).is_none());
    base.blocks.retain_mut(|block| {
        let kind = kind_of(block).clone();
        let mut others = new.blocks.iter().filter(|it| *kind_of(it) == kind).peekable();
        if !MERGED.contains(&&*kind) {
            return others.peek().is_none();
        }
        others.for_each(|other| take_out(&mut block.body, &other.body));
        true
    });
}

fn merge_bodies(base: &mut Body, new: Body) {
    take_out(base, &new);
    base.attributes.extend(new.attributes);
    for block in new.blocks {
        match base.blocks.iter_mut().find(|it| it.kind == block.kind && MERGED.contains(&&*it.kind)) {
            Some(same) => merge_bodies(&mut same.body, block.body),
            None => base.blocks.push(block),
        }
    }
}
