//! Which Provisioner, and which provider settings, each entry gets.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Expander;
use super::entries::EDGE_WEIGHT;
use crate::config::declarations::{Declared, ProviderName};
use crate::config::file::{Config, Resource};
use crate::expr::Expr;
use crate::lang::Name;
use crate::model::{Problem, RequiredProvider, Requirement, ResourceId};
use crate::value::Path;
use crate::value::text::mention;

/// Each takes a process of its own.
const MAX_CONFIGS: usize = 100;

/// A `provider` block that an entry has come to.
#[derive(Clone)]
pub struct UsedBlock {
    scope: usize,
    name: String,
    key: Option<Name>,
    /// What a joomiz.yaml around it has picked for that provider.
    below: Pick,
}

#[derive(Clone, Default)]
struct Pick {
    provisioner: Option<String>,
    /// An entry of `provisioners`, with the scope that has it.
    config: Option<(usize, String)>,
}

impl Expander<'_> {
    pub(super) fn serve(&mut self, id: &ResourceId, declared: &Declared, entry: &mut Resource) {
        let path = id.path().child("provisioner");
        let mut required = None;
        let (pick, block) = match (&declared.provider, &declared.provisioner) {
            (Some(provider), _) => self.follow_provider(provider, &path, &mut required),
            (_, Some(name)) => {
                (self.name(name, &path).map(|it| self.pick(self.current, it)).unwrap_or_default(), None)
            }
            _ => Default::default(),
        };
        // Settings that a caller has chosen must not reach a Provisioner that only the module may use.
        let authors = pick.config.iter().map(|(scope, _)| *scope).chain(block.iter().map(|it| it.scope));
        let mut sources = self.scope().placed.vouchers.clone();
        for author in authors {
            sources.retain(|it| self.scopes[author].placed.vouchers.contains(it));
        }
        entry.provisioner.clone_from(&pick.provisioner);
        entry.config_name = pick.config.as_ref().map(|(_, name)| name.clone());
        if let Some(block) = block {
            let local = ResourceId::verbatim(&format!("provider.{}", block.name));
            let local = block.key.as_ref().map_or(local.clone(), |key| local.instance(key));
            let name = local.within(&self.scopes[block.scope].prefix).to_string();
            entry.config_name = Some(name.clone());
            self.used_blocks.insert(name, UsedBlock { below: pick, ..block });
        }
        if self.scope().caller.is_some() {
            let requirement = Arc::new(Requirement { provider: required, sources });
            let shared = &mut self.scope_mut().requirements;
            shared.insert(shared.get(&requirement).unwrap_or(&requirement).clone());
            entry.requirement = shared.get(&requirement).cloned();
        }
    }

    /// What `name` means to the joomiz.yaml of this scope.
    fn pick(&self, scope: usize, mut name: String) -> Pick {
        let mut place = scope;
        for outer in self.outwards(scope) {
            if outer.placed.module.declarations.provisioners.contains_key(&name) {
                return Pick { provisioner: None, config: Some((place, format!("{}{name}", outer.prefix))) };
            }
            let Some((caller, (passed, _))) =
                outer.caller.as_ref().and_then(|it| Some((it.scope, it.passed.get(&name)?)))
            else {
                break;
            };
            name.clone_from(passed);
            place = caller;
        }
        Pick { provisioner: Some(name), config: None }
    }

    /// Goes outwards as Terraform does: to the nearest block that configures the provider, and on to the joomiz.yaml.
    fn follow_provider(
        &mut self,
        written: &ProviderName,
        path: &Path,
        required: &mut Option<RequiredProvider>,
    ) -> (Pick, Option<UsedBlock>) {
        let mut key = written.key.as_ref().and_then(|key| self.name(key, path)).map(Name::from);
        let mut name = written.name.clone();
        let mut place = self.current;
        let mut block = None;
        let mut is_configured = false;
        let mut is_passed = false;
        while let Some((terraform, caller)) = self.scopes[place]
            .placed
            .module
            .declarations
            .terraform
            .as_ref()
            .zip(self.scopes[place].caller.as_ref())
        {
            let own = terraform.requirement(&name);
            let required = required.get_or_insert_with(|| own.clone());
            if own.source == required.source {
                required.versions = required.versions.and(&own.versions);
            }
            let usual = name.split('.').next().unwrap_or(&name).to_owned();
            if let Some(found) = terraform.providers.get(&name).filter(|_| !is_configured) {
                // An empty block only says that the caller may give one.
                let is_empty = found.config == Expr::Map(BTreeMap::new());
                is_configured = !is_empty || name != usual && !caller.passed.contains_key(&name);
                block = (!is_empty).then(|| UsedBlock {
                    scope: place,
                    name: name.clone(),
                    key: key.take(),
                    below: Pick::default(),
                });
            }
            let passed = caller.passed.get(&name).or(caller.passed.get(&usual).filter(|_| is_configured));
            if passed.is_none() && name != usual && !is_configured {
                let message = format!(
                    "the provider {} has no block here, and the module's caller doesn't give it",
                    mention(&name)
                );
                self.refuse(Problem::new(path.clone(), message));
                return Default::default();
            }
            is_passed = passed.is_some();
            place = caller.scope;
            let outer =
                self.scopes[place].placed.module.declarations.terraform.iter().flat_map(|it| &it.required);
            let inherited =
                outer.filter(|(_, it)| it.source == required.source).map(|(name, _)| name.clone()).next();
            (name, key) = passed.cloned().unwrap_or((inherited.unwrap_or(usual), None));
        }
        // A joomiz.yaml in between passes on what it is given.
        while !is_passed && let Some(caller) = &self.scopes[place].caller {
            place = caller.scope;
            if let Some((passed, _)) = caller.passed.get(&name) {
                (name, is_passed) = (passed.clone(), true);
            }
        }
        (if is_passed { self.pick(place, name) } else { Pick::default() }, block)
    }

    /// The Provisioner that a config's block has been given by name.
    pub(super) fn provisioner_behind(&self, config: &str) -> Option<String> {
        self.used_blocks.get(config)?.below.provisioner.clone()
    }

    /// The `provisioners` of the current joomiz.yaml.
    pub(super) fn configs(&mut self) {
        for (name, written) in &self.module().declarations.provisioners {
            let place = self.path_of(["provisioners", name]);
            let path = place.child("use");
            let problems = self.problems.len();
            let provisioner = self.name(&written.provisioner, &path);
            if provisioner.is_none() && self.given.environment.is_some() && self.problems.len() == problems {
                self.refuse(Problem::new(path, "this must be the name of a Provisioner"));
            }
            let config = self.config(provisioner, &written.config, place.child("config"));
            self.file.configs.insert(format!("{}{name}", self.scope().prefix), config);
        }
    }

    /// Takes the `provider` blocks of the current module for used, also those whose entries are not known yet.
    pub(super) fn use_all_blocks(&mut self) {
        let blocks = self.module().declarations.terraform.iter().flat_map(|it| &it.providers);
        for (name, _) in
            blocks.filter(|(_, it)| it.for_each.is_none() && it.config != Expr::Map(BTreeMap::new()))
        {
            let block =
                UsedBlock { scope: self.current, name: name.clone(), key: None, below: Pick::default() };
            self.used_blocks.entry(format!("{}provider.{name}", self.scope().prefix)).or_insert(block);
        }
    }

    fn config(&mut self, provisioner: Option<String>, written: &Expr, path: Path) -> Config {
        let settings = self.settings(written, &path);
        for (_, formula) in settings.formulas() {
            self.is_steady(&formula.node, &path);
        }
        Config {
            provisioner,
            settings,
            path,
            is_a_block: self.module().is_terraform(),
            source: None,
            is_used: false,
        }
    }

    fn block_config(&mut self, UsedBlock { scope, name, key, below }: &UsedBlock) -> Option<Config> {
        self.enter(*scope);
        let terraform = self.module().declarations.terraform.as_ref()?;
        let written = terraform.providers.get(name)?;
        let path = self.path_of(["providers", name]);
        let each = written.for_each.as_ref().map(|it| self.known_elements(it, &path));
        let each = each.map(|all| all.get(key.as_ref()?).cloned());
        if each.as_ref().map_or(key.is_some(), Option::is_none) {
            let instance = key.as_ref().map_or("without a key".to_owned(), |key| mention(key));
            if self.knows_all() {
                self.refuse(Problem::new(path, format!("this provider has no instance {instance}")));
            }
            return None;
        }
        self.scope_mut().meanings.each = each.flatten();
        let mut config = self.config(below.provisioner.clone(), &written.config, path);
        config.source = Some(terraform.requirement(name).source);
        self.scope_mut().meanings.each = None;
        if let Some(under) = below.config.as_ref().and_then(|(_, name)| self.file.configs.get(name))
            && let (Expr::Map(own), Expr::Map(others)) = (&mut config.settings, &under.settings)
        {
            *own = others.clone().into_iter().chain(std::mem::take(own)).collect();
            config.provisioner.clone_from(&under.provisioner);
        }
        Some(config)
    }

    /// Gives each entry that has a config its Provisioner, and makes it depend on what that config does.
    pub(super) fn configure_entries(&mut self) {
        for (name, block) in std::mem::take(&mut self.used_blocks) {
            let config = self.block_config(&block);
            self.file.configs.extend(config.map(|config| (name, config)));
        }
        let mut users = BTreeMap::<_, Vec<_>>::new();
        for (id, entry) in self.file.entries() {
            if let Some(name) = &entry.config_name {
                users.entry(name.clone()).or_default().push(id.clone());
            }
        }
        if users.len() > MAX_CONFIGS {
            self.refuse(Problem::new(
                Path::of(["modules"]),
                format!("the modules configure more than {MAX_CONFIGS} providers"),
            ));
        }
        for (name, ids) in users {
            let config = self.file.configs.get_mut(&name).map(|config| {
                config.is_used = true;
                config.clone()
            });
            let references = config.iter().flat_map(|it| it.settings.references());
            let needs: Vec<_> = references.filter_map(|(_, it)| it.resource().cloned()).collect();
            let has_room = self.take_room(ids.len() * needs.len() * EDGE_WEIGHT, &ids[0].path());
            for id in ids {
                let Some(entry) = self.file.resources.get_mut(&id).or(self.file.data.get_mut(&id)) else {
                    continue;
                };
                entry.provisioner = config.as_ref().and_then(|it| it.provisioner.clone());
                entry.config_name = config.as_ref().map(|_| name.clone());
                entry.depends_on.extend(needs.iter().filter(|_| has_room).cloned());
            }
        }
    }
}
