//! Paths, the files of the folder, and templates.

use base64::prelude::*;
use globset::{GlobBuilder, GlobMatcher};
use md5::Md5;
use sha1::Sha1;
use sha2::{Sha256, Sha512};

use super::crypto::{in_base64, in_hex};
use super::signature::{
    ANY, Function, GIVES_ANY, GIVES_BOOL, GIVES_TEXT, Host, Needs, TEXT, expected, own_marks,
};
use super::texts::of_texts;
use crate::lang::ast::{Call, Node};
use crate::lang::failure::{Failure, Outcome, fail};
use crate::lang::folder::{Folder, Within, clean};
use crate::lang::parse::{is_identifier, parse_template};
use crate::lang::value::{Type, Value};
use crate::value::text::{hint, mention};

/// A function from the bytes of a file to a text.
macro_rules! of_file {
    ($name:literal, $body:expr) => {
        Function::new($name, &[TEXT], GIVES_TEXT, |args, host| Ok($body(&read(&args[0], host)?[..]).into()))
            .needing(Needs::TheFolder)
    };
}

pub const FUNCTIONS: &[Function] = &[
    of_texts!("basename", GIVES_TEXT, |path| match path.trim_end_matches('/').rsplit('/').next() {
        Some("") if path.is_empty() => ".",
        Some("") | None => "/",
        Some(name) => name,
    }),
    of_texts!("dirname", GIVES_TEXT, |path| clean(&path[..path.rfind('/').map_or(0, |end| end + 1)])),
    Function::new("abspath", &[TEXT], GIVES_TEXT, |args, host| {
        let path = args[0].text();
        // For joomiz.yaml the folder is the root, and the only place there is.
        Ok(host.within().map_or_else(|| clean(&format!("/{path}")), |it| it.absolute(path)).into())
    }),
    Function::new("pathexpand", &[TEXT], GIVES_TEXT, |args, host| match args[0].text().strip_prefix('~') {
        None => Ok(args[0].clone()),
        // Modules tell the operating system by it.
        Some(rest) if host.within().is_some() => Ok(clean(&format!("/nonexistent/{rest}")).into()),
        Some(_) => fail("there is no home folder"),
    }),
    Function::new("file", &[TEXT], GIVES_TEXT, |args, host| Ok(read_text(&args[0], host)?.into()))
        .needing(Needs::TheFolder),
    of_file!("filebase64", |bytes| BASE64_STANDARD.encode(bytes)),
    of_file!("filemd5", in_hex::<Md5>),
    of_file!("filesha1", in_hex::<Sha1>),
    of_file!("filesha256", in_hex::<Sha256>),
    of_file!("filesha512", in_hex::<Sha512>),
    of_file!("filebase64sha256", in_base64::<Sha256>),
    of_file!("filebase64sha512", in_base64::<Sha512>),
    Function::new("fileexists", &[TEXT], GIVES_BOOL, |args, host| {
        let path = in_folder(args[0].text(), host.within())?;
        Ok(host.folder().is_some_and(|folder| folder.get(&path).is_some()).into())
    })
    .needing(Needs::TheFolder),
    Function::new("fileset", &[TEXT, TEXT], |_| Ok(Type::Text.set()), file_set).needing(Needs::TheFolder),
    Function::new("templatefile", &[TEXT, ANY], GIVES_ANY, |args, host| {
        let source = read_text(&args[0], host)?;
        render(&source, &args[1], host)
    })
    .nullable()
    .needing(Needs::TheFolder),
    Function::new("templatestring", &[TEXT.marked(), ANY.marked()], GIVES_ANY, |args, host| {
        Ok(render(args[0].text(), &args[1], host)?.marked(own_marks(args)))
    })
    .nullable(),
];

impl Call {
    /// Whether it takes a path, or renders a template that may.
    pub fn minds_paths(&self) -> bool {
        reads(&self.name) || ["abspath", "pathexpand"].contains(&&*self.name)
    }
}

/// Whether all that the function does is to read the file of its one argument.
pub fn reads_one_file(function: &str) -> bool {
    function != "fileset" && FUNCTIONS.iter().any(|it| it.name == function && it.name.starts_with("file"))
}

fn reads(function: &str) -> bool {
    function.starts_with("file") || function.starts_with("template")
}

fn in_folder(path: &str, within: Option<&Within>) -> Outcome<String> {
    if let Some(within) = within {
        let outside = || Failure::new("a module can read only the files of its own source").quoting(path);
        return Ok(clean(&format!("{}/{}", within.root, within.relative(path).ok_or_else(outside)?)));
    }
    match clean(path) {
        clean if clean.starts_with('~') || clean.split('/').next() == Some("..") => {
            Err(Failure::new("only the Environment's own folder can be read").quoting(path))
        }
        clean => Ok(clean.trim_start_matches('/').to_owned()),
    }
}

fn read(path: &Value, host: &mut dyn Host) -> Outcome<Vec<u8>> {
    let written = path.text();
    let path = in_folder(written, host.within())?;
    let folder = host.folder().cloned().unwrap_or_default();
    let bytes = folder.get(&path).ok_or_else(|| {
        if host.within().is_some() {
            return Failure::new("there is no such file in the module's source").quoting(written);
        }
        let failure = Failure::new("there is no such file beside joomiz.yaml in the Environment's folder");
        failure.detail(format!("{}{}", mention(&path), hint(&path, folder.paths().take(32))))
    })?;
    host.budget().spend_bytes(2 * bytes.len()).map(|()| bytes.to_vec())
}

fn read_text(path: &Value, host: &mut dyn Host) -> Outcome<String> {
    String::from_utf8(read(path, host)?)
        .map_err(|_| Failure::new("this file is not UTF-8 text; use filebase64"))
}

fn matcher(pattern: &str) -> Outcome<GlobMatcher> {
    const LONGEST: usize = 1024;
    let pattern = clean(pattern);
    if pattern.len() > LONGEST || pattern.matches('{').count() > 16 {
        return fail("this pattern is too long");
    }
    let glob = GlobBuilder::new(&pattern).literal_separator(true).empty_alternates(true).build();
    Ok(glob.map_err(|error| Failure::new("this is no pattern").detail(error.kind()))?.compile_matcher())
}

fn file_set(args: &[Value], host: &mut dyn Host) -> Outcome<Value> {
    // As in OpenTofu, the pattern goes on from the path, and may lead upwards.
    let whole = clean(args[1].text().trim_start_matches('/'));
    let pattern = whole.trim_start_matches("../");
    let upwards = &whole[..whole.len() - pattern.len()];
    let start =
        if upwards.is_empty() { args[0].text().to_owned() } else { format!("{}/{upwards}", args[0].text()) };
    let directory = in_folder(&start, host.within())?;
    let glob = matcher(pattern)?;
    let folder = host.folder().cloned().unwrap_or_default();
    let paths = folder.below(&directory);
    host.budget().spend(2000 + pattern.len() * (100 + paths.len()))?;
    let found = paths.into_iter().filter(|path| glob.is_match(path));
    Ok(Value::set(Type::Text, found.map(|path| format!("{upwards}{path}").into()).collect()))
}

fn render(source: &str, variables: &Value, host: &mut dyn Host) -> Outcome<Value> {
    let place =
        |at: usize| format!("line {}", source.bytes().take(at).filter(|byte| *byte == b'\n').count() + 1);
    if !variables.ty().is_mapping() {
        return Err(expected("a map of variables", variables));
    }
    if let Some(name) = variables.entries().keys().find(|name| !is_identifier(name)) {
        return Err(Failure::new("this is no name for a variable").quoting(name));
    }
    host.budget().spend(source.len())?;
    let template = parse_template(source)
        .map_err(|error| Failure::new("this is no template").detail(error.message).within(place(error.at)))?;
    let given = template.variables().iter().map(|name| match variables.entries().get(name) {
        Some(value) => Ok((name.clone(), value.clone())),
        None => Err(Failure::new("the template uses a variable that it is not given").quoting(name)),
    });
    let given = given.collect::<Outcome<_>>()?;
    host.render(&template, given).map_err(|(at, it)| it.within(place(at)))
}

/// The part of `folder` that evaluating `node` may read. Where a path is not known yet, it is all that the call can reach.
pub fn files_for(node: &Node, folder: &Folder) -> Folder {
    let reads_nothing = |source: &str| {
        parse_template(source)
            .map_or(true, |template| template.calls().iter().all(|(call, _)| !reads(&call.name)))
    };
    let mut paths = Vec::new();
    let mut roots = std::collections::BTreeSet::new();
    for (call, _) in node.calls().into_iter().filter(|(call, _)| !folder.is_empty() && reads(&call.name)) {
        let within = call.within.as_deref();
        let first = call.arguments.first().and_then(|it| it.as_constant()?.as_text());
        let path = first.and_then(|path| in_folder(path, within).ok()).unwrap_or_default();
        let reads_more = match (&*call.name, first) {
            ("fileset", _) | (_, None) => true,
            ("templatestring", Some(source)) => !reads_nothing(source),
            ("templatefile", _) => {
                !reads_nothing(&String::from_utf8_lossy(folder.get(&path).unwrap_or_default()))
            }
            _ => false,
        };
        if reads_more {
            roots.insert(within.map_or(".", |it| &it.root));
        }
        paths.push(path);
    }
    for root in roots {
        paths.extend(folder.below(root).into_iter().map(|path| clean(&format!("{root}/{path}"))));
    }
    folder.only(paths)
}

/// The files whose paths are written out in `node`, and those of `folder` that a `fileset` in it may match.
pub fn named_files(node: &Node, folder: &Folder) -> Vec<String> {
    let mut names = Vec::new();
    for (call, _) in node.calls().into_iter().filter(|(call, _)| call.name.contains("file")) {
        let written = |at: usize| Some(call.arguments.get(at)?.as_constant()?.text());
        if &*call.name == "fileset" {
            let glob = written(1).and_then(|pattern| matcher(pattern).ok());
            let found = folder.paths().filter(|path| glob.as_ref().is_none_or(|glob| glob.is_match(path)));
            names.extend(found.map(str::to_owned));
        } else {
            names.extend(written(0).and_then(|path| in_folder(path, None).ok()));
        }
    }
    names
}
