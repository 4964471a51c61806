//! An Environment, and the rules that every status of it must keep.

use std::ops::Deref;

use serde_json::{Value, json};

use super::{SECRET, Team, assert_lacks, eventually};

pub struct Environment {
    pub team: Team,
    pub name: String,
}

impl Environment {
    pub fn path(&self) -> String {
        format!("/apis/joomiz.io/v1alpha1/namespaces/{}/environments/{}", self.team.namespace, self.name)
    }

    /// Waits for a status of the present generation that passes `test`.
    #[track_caller]
    pub fn wait(&self, test: impl Fn(&Status) -> bool) -> Status {
        eventually(|| {
            let mut object = self.team.world.get(&self.path())?;
            let status = Status(object["status"].take());
            status.check();
            match status["observedGeneration"] == object["metadata"]["generation"] && test(&status) {
                true => Ok(status),
                false => Err(serde_yaml::to_string(&status.0).unwrap()),
            }
        })
    }

    #[track_caller]
    pub fn status(&self) -> Status {
        self.wait(|_| true)
    }

    #[track_caller]
    pub fn reaches(&self, phase: &str) -> Status {
        self.wait(|status| status["phase"] == phase)
    }

    #[track_caller]
    pub fn edit(&self, spec: Value) -> Status {
        self.team.world.patch(&self.path(), &json!({"spec": spec}));
        self.status()
    }

    #[track_caller]
    pub fn edit_file(&self, file: &str) -> Status {
        self.edit(json!({"joomizYaml": file}))
    }

    pub fn annotate(&self, name: &str, value: Option<&str>) {
        self.team
            .world
            .patch(&self.path(), &json!({"metadata": {"annotations": {format!("joomiz.io/{name}"): value}}}));
    }

    /// The status after a refresh that began after this call.
    #[track_caller]
    pub fn refresh(&self) -> Status {
        let value = format!("r{}", rand::random::<u64>());
        self.annotate("refresh", Some(&value));
        self.wait(|status| status["lastHandledRefresh"] == *value)
    }

    /// The status once the approval has a result and no apply runs.
    #[track_caller]
    pub fn approve(&self, value: &str) -> Status {
        self.annotate("approve", Some(value));
        self.wait(|status| status["approval"]["value"] == value && status["phase"] != "Applying")
    }

    /// Approves the plan that waits, and returns when its apply has begun.
    #[track_caller]
    pub fn begin_apply(&self) -> String {
        let plan = self.wait(|status| status["plan"]["id"].is_string()).plan_id();
        self.annotate("approve", Some(&plan));
        self.wait(|status| status["lastApply"]["plan"] == *plan);
        plan
    }

    /// Approves the plan that waits, and returns the status after its apply.
    #[track_caller]
    pub fn apply(&self) -> Status {
        self.begin_apply();
        self.wait(|status| status["lastApply"]["result"] != "Running")
    }

    /// Applies the plan that waits, after which the next one must be empty.
    #[track_caller]
    pub fn sync(&self) -> Status {
        let status = self.apply();
        assert_eq!(status["phase"], "InSync", "{}{}", status.report(), status.text());
        status
    }

    /// Takes the drift into the record.
    #[track_caller]
    pub fn accept(&self) -> Status {
        self.approve(self.refresh()["drift"]["acceptId"].as_str().unwrap())
    }

    pub fn delete(&self) {
        self.team.world.delete(&self.path());
    }

    #[track_caller]
    pub fn vanishes(&self) {
        eventually(|| self.team.world.get(&self.path()).map_or(Ok(()), |object| Err(object.to_string())));
    }

    pub fn output(&self, key: &str) -> String {
        self.team.secret(&format!("{}-outputs", self.name)).remove(key).unwrap_or_default()
    }

    pub fn full_plan(&self) -> String {
        self.team.secret(&format!("{}-plan", self.name)).remove("text").unwrap_or_default()
    }

    /// Everything that is readable without access to Secrets.
    pub fn public_record(&self) -> String {
        let world = &self.team.world;
        [self.status().to_string(), self.team.events().join("\n"), world.log(), world.probe("/metrics").1]
            .join("\n")
    }

    /// The names of its record's Secrets, the head first.
    pub fn record_secrets(&self) -> Vec<String> {
        let all = self
            .team
            .world
            .get("/api/v1/namespaces/joomiz-system/secrets?labelSelector=joomiz.io/record")
            .unwrap();
        let id = format!("{}/{}", self.team.namespace, self.name);
        let own = all["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["metadata"]["annotations"]["joomiz.io/environment"] == *id);
        own.map(|it| it["metadata"]["name"].as_str().unwrap().to_owned()).collect()
    }
}

pub struct Status(Value);

impl Deref for Status {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl Status {
    #[track_caller]
    pub fn plan_id(&self) -> String {
        self["plan"]["id"].as_str().unwrap_or_else(|| panic!("no plan waits: {}", self.text())).to_owned()
    }

    pub fn text(&self) -> &str {
        self["plan"]["text"].as_str().unwrap_or_default()
    }

    pub fn diff(&self) -> &str {
        self["plan"]["diff"].as_str().unwrap_or_default()
    }

    pub fn report(&self) -> &str {
        self["lastApply"]["text"].as_str().unwrap_or_default()
    }

    pub fn summary(&self) -> &str {
        self["plan"]["summary"].as_str().unwrap_or_default()
    }

    /// Each as `action id`.
    pub fn changes(&self) -> Vec<String> {
        let changes = self["plan"]["changes"].as_array().into_iter().flatten();
        changes
            .map(|it| format!("{} {}", it["action"].as_str().unwrap(), it["id"].as_str().unwrap()))
            .collect()
    }

    pub fn applies(&self) -> usize {
        self["history"].as_array().map_or(0, Vec::len)
    }

    pub fn condition(&self, type_: &str) -> &Value {
        self["conditions"]
            .as_array()
            .and_then(|all| all.iter().find(|it| it["type"] == type_))
            .unwrap_or(&Value::Null)
    }

    pub fn is(&self, type_: &str) -> bool {
        self.condition(type_)["status"] == "True"
    }

    /// Why it is stalled, as `Reason: message`.
    pub fn stall(&self) -> String {
        let stalled = self.condition("Stalled");
        format!("{}: {}", stalled["reason"].as_str().unwrap(), stalled["message"].as_str().unwrap())
    }

    fn check(&self) {
        let (json, phase) = (self.to_string(), self["phase"].as_str().unwrap_or_default());
        let rule =
            |holds: bool, rule: &str| assert!(holds, "{rule}:\n{}", serde_yaml::to_string(&self.0).unwrap());
        assert_lacks(&json, SECRET);
        rule(json.len() < 64 << 10, "a status stays under 64 KiB");
        rule(!json.replace("\\\\", "").contains("\\u001b"), "a status holds no terminal escape");
        rule(
            !(self.is("Stalled") && (self.is("Ready") || self.is("Reconciling"))),
            "a stall is never healthy",
        );
        rule(!["Invalid", "Failed"].contains(&phase) || self.is("Stalled"), "a failure is a stall");
        rule(
            phase != "InSync" || self.is("Ready") && self["plan"]["id"].is_null(),
            "in sync is ready, with no plan",
        );
        rule(self.is("Drifted") == (self["drift"]["count"].as_i64() > Some(0)), "Drifted follows the count");
        rule(self["plan"]["id"].is_null() || self["plan"]["changes"].is_array(), "an id needs changes");
        // The short form, which stands for a text that is too long, says it in its first line.
        let says_incomplete = self.text().ends_with("\nincomplete\n")
            || self["plan"]["truncated"] == true && self.text().contains(" (incomplete)\n");
        rule(says_incomplete == (self["plan"]["incomplete"] == true), "the text says incomplete");
    }
}
