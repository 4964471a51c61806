//! The AWS provider against moto on loopback.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::differential::Pair;
use crate::support::*;
use crate::terraform::file;

static MOTO: LazyLock<Moto> = LazyLock::new(Moto::start);

fn aws() -> Value {
    MOTO.provider()
}

/// As somebody in the console would.
fn by_hand(service: &str, method: &str, path: &str, body: &str) -> String {
    let content_type = if service == "s3" { "application/xml" } else { "application/x-www-form-urlencoded" };
    MOTO.call(service, method, path, &[("Content-Type", content_type)], body)
}

fn tag_bucket(name: &str, team: &str) {
    by_hand(
        "s3",
        "PUT",
        &format!("/{name}?tagging"),
        &format!("<Tagging><TagSet><Tag><Key>team</Key><Value>{team}</Value></Tag></TagSet></Tagging>"),
    );
}

fn open_port_22(group: &str) {
    let rule = "IpPermissions.1.IpProtocol=tcp&IpPermissions.1.FromPort=22&IpPermissions.1.ToPort=22&IpPermissions.1.IpRanges.1.CidrIp=0.0.0.0/0";
    by_hand(
        "ec2",
        "POST",
        "/",
        &format!("Action=AuthorizeSecurityGroupIngress&Version=2016-11-15&GroupName={group}&{rule}"),
    );
}

fn rule(port: u16) -> Value {
    json!({
        "from_port": port, "to_port": port, "protocol": "tcp", "cidr_blocks": ["10.0.0.0/8"],
        "description": null, "ipv6_cidr_blocks": null, "prefix_list_ids": null, "security_groups": null, "self": null,
    })
}

#[test]
fn a_tag_and_a_port_changed_by_hand() {
    let mut resources = json!({
        "assets": ["aws_s3_bucket", {"bucket": "assets"}],
        "versions": ["aws_s3_bucket_versioning", {"bucket": "${{ resources.assets.outputs.id }}", "versioning_configuration": {"status": "Enabled"}}],
        "web": ["aws_security_group", {"name": "web", "ingress": [rule(80), rule(443)]}],
    });
    let environment = Team::new("aws").with_provider(aws()).environment("test", &file(resources.clone()));
    // That versioning shows up in the bucket's own settings is the apply's work, and no drift.
    environment.sync();
    // moto drops the tags that come with a bucket's create.
    resources["assets"][1]["tags"] = json!({"team": "shop"});
    environment.edit_file(&file(resources));
    environment.sync();

    tag_bucket("assets", "typed-by-hand");
    open_port_22("web");
    let status = environment.refresh();
    assert_has(
        status.text(),
        "terraform/aws_s3_bucket assets: changed\n      tags.team: differs (recorded \"shop\")\n    terraform/",
    );
    let added = r#"ingress: added {cidr_blocks: [(real text)], from_port: 22, protocol: "tcp", self: false, to_port: 22}"#;
    assert_has(
        status.text(),
        &format!("terraform/aws_security_group web: changed\n      {added}\n  terraform/"),
    );
    assert_eq!(status.text().matches(" ingress: ").count(), 2, "{}", status.text());
    assert_lacks(environment.public_record(), "typed-by-hand");
    environment.sync();
    assert_has(by_hand("s3", "GET", "/assets?tagging", ""), "<Value>shop</Value>");
    assert_lacks(
        by_hand("ec2", "POST", "/", "Action=DescribeSecurityGroups&Version=2016-11-15&GroupName.1=web"),
        "<fromPort>22",
    );
}

#[test]
fn the_catalog_example_over_rds() {
    let team = Team::new("rds");
    let mut spec = example_spec("aws-catalog/provisioner.yaml");
    let keyless = spec["terraform"].take();
    (spec["terraform"], spec["namespaceSelector"], spec["limits"]) =
        (aws(), json!(null), json!({"readTimeout": "80s"}));
    spec["terraform"]["identity"] = keyless["identity"].clone();
    let config = spec["terraform"]["config"].as_object_mut().unwrap();
    config.retain(|name, _| !name.ends_with("_key"));
    config.extend(keyless["config"].as_object().unwrap().clone());
    team.world.create(
        "/api/v1/namespaces/joomiz-system/serviceaccounts",
        &json!({"metadata": {"name": "aws-test"}}),
    );
    assert_eq!(team.provisioner("catalog", spec), "The backend answers.");

    let environment = team.environment_with("test", example_spec("aws-catalog/environment.yaml"));
    environment.sync();
    let identifier = environment.output("DATABASE_HOST").split('.').next().unwrap().to_owned();
    let rds = |action: &str| {
        by_hand(
            "rds",
            "POST",
            "/",
            &format!("Version=2014-10-31&DBInstanceIdentifier={identifier}&Action={action}"),
        )
    };
    rds("ModifyDBInstance&AllocatedStorage=21&DBInstanceClass=db.r5.large&ApplyImmediately=true");
    assert_has(
        environment.refresh().text(),
        "changed\n      flavor: differs (recorded \"cf-plan-small\")\n      storage-gb: recorded 20, real 21\n  managed",
    );
    environment.sync();
    assert_has(rds("DescribeDBInstances"), "<AllocatedStorage>20<");
    assert_has(rds("DescribeDBInstances"), "<DBInstanceClass>db.t3.small<");
    assert_lacks(environment.public_record(), &environment.output("shop-db.password"));
}

#[test]
fn a_create_that_fails_and_leaves_an_object_is_replaced() {
    // The group is made before its rules are refused.
    let group = |block| {
        let mut rule = rule(80);
        rule["security_groups"] = block;
        file(json!({"it": ["aws_security_group", {"name": "halfway", "ingress": [rule]}]}))
    };
    let environment =
        Team::new("tainted").with_provider(aws()).environment("test", &group(json!(["sg-00000000"])));
    assert_has(environment.apply().text(), "its create failed halfway");
    assert_eq!(environment.edit_file(&group(json!(null)))["plan"]["summary"], "-/+1");
    environment.sync();
}

#[test]
fn a_create_that_outlasts_apply_timeout_is_recorded_and_replaced() {
    let mut aws = aws();
    aws["config"]["endpoints"][0]["sqs"] = aws["config"]["endpoints"][0]["s3"].clone();
    let team = Team::new("queue").with_provider(aws);
    // The provider makes the queue at once, and then waits 25 seconds for its attributes to settle.
    team.edit_provisioner("aws", json!({"limits": {"applyTimeout": "10s"}}));
    let environment =
        team.environment("test", &file(json!({"jobs": ["aws_sqs_queue", {"name_prefix": "jobs-"}]})));
    let queues =
        || by_hand("sqs", "POST", "/", "Action=ListQueues&Version=2012-11-05").matches("/jobs-").count();

    let status = environment.apply();
    assert_has(status.stall(), "applyTimeout of 10s");
    assert_has(status.text(), "its create failed halfway");
    assert_eq!((&status["plan"]["summary"], queues()), (&json!("-/+1"), 1));
}

#[test]
fn opentofu_plans_the_same() {
    let mut pair = Pair::new("diff-aws", &[aws()]);
    let group = |ports: &[u16]| json!(["aws_security_group", {"name": "SIDE", "ingress": ports.iter().copied().map(rule).collect::<Value>()}]);
    let bucket = |tags| json!(["aws_s3_bucket", {"bucket": "SIDE-files", "tags": tags}]);
    pair.edit(json!({"bucket": bucket(json!(null)), "group": group(&[80, 443]), "note": ["aws_ssm_parameter", {"name": "SIDE", "type": "String", "value": "@group.id@"}]}), "create create create");
    pair.edit(json!({"group": group(&[443, 80])}), "");
    pair.edit(
        json!({"bucket": bucket(json!({"team": "shop"})), "group": group(&[443, 8080])}),
        "update update",
    );
    let change = |side: &str| {
        tag_bucket(&format!("{side}-files"), "other");
        open_port_22(side);
    };
    pair.by_hand(change, "update update");
}

/// A network of six subnets, three roles and three buckets, in which most settings hold a reference.
fn stack() -> Value {
    let mut stack = json!({
        "vpc": ["aws_vpc", {"cidr_block": "10.7.0.0/16"}],
        "gateway": ["aws_internet_gateway", {"vpc_id": "@vpc.id@"}],
        "routes": ["aws_route_table", {"vpc_id": "@vpc.id@"}],
        "out": ["aws_route", {"route_table_id": "@routes.id@", "destination_cidr_block": "0.0.0.0/0", "gateway_id": "@gateway.id@"}],
        "front": ["aws_security_group", {"name": "SIDE-front", "vpc_id": "@vpc.id@", "ingress": [rule(443)]}],
        "back": ["aws_security_group", {"name": "SIDE-back", "vpc_id": "@vpc.id@", "ingress": [rule(5432)]}],
    });
    stack["back"][1]["ingress"][0]["security_groups"] = json!(["@front.id@"]);
    for n in 0..6 {
        stack[format!("subnet{n}")] =
            json!(["aws_subnet", {"vpc_id": "@vpc.id@", "cidr_block": format!("10.7.{n}.0/24")}]);
        stack[format!("link{n}")] = json!(["aws_route_table_association", {"subnet_id": format!("@subnet{n}.id@"), "route_table_id": "@routes.id@"}]);
    }
    for n in 0..3 {
        let trust =
            policy(json!({"Action": "sts:AssumeRole", "Principal": {"Service": "ec2.amazonaws.com"}}));
        let objects = format!("@bucket{n}.arn@/*");
        let read = policy(json!({"Action": "s3:GetObject", "Resource": objects}));
        let share = policy(
            json!({"Action": "s3:GetObject", "Resource": objects, "Principal": {"AWS": format!("@role{n}.arn@")}}),
        );
        stack[format!("role{n}")] =
            json!(["aws_iam_role", {"name": format!("SIDE-{n}"), "assume_role_policy": trust}]);
        stack[format!("read{n}")] = json!(["aws_iam_role_policy", {"name": "read", "role": format!("@role{n}.name@"), "policy": read}]);
        stack[format!("bucket{n}")] = json!(["aws_s3_bucket", {"bucket": format!("SIDE-stack-{n}")}]);
        stack[format!("share{n}")] =
            json!(["aws_s3_bucket_policy", {"bucket": format!("@bucket{n}.id@"), "policy": share}]);
    }
    stack
}

fn policy(mut statement: Value) -> String {
    statement["Effect"] = json!("Allow");
    json!({"Statement": [statement], "Version": "2012-10-17"}).to_string()
}

#[test]
fn opentofu_sees_the_same_in_a_stack_of_30() {
    let mut pair = Pair::new("diff-stack", &[aws()]);
    pair.edit(stack(), &["create"; 30].join(" "));
    let open_up = |side: &str| {
        let public = policy(
            json!({"Action": "s3:GetObject", "Principal": "*", "Resource": format!("arn:aws:s3:::{side}-stack-0/*")}),
        );
        by_hand("s3", "PUT", &format!("/{side}-stack-0?policy"), &public);
        let anyone = policy(json!({"Action": "sts:AssumeRole", "Principal": {"AWS": "*"}}));
        by_hand(
            "iam",
            "POST",
            "/",
            &format!(
                "Action=UpdateAssumeRolePolicy&Version=2010-05-08&RoleName={side}-1&PolicyDocument={anyone}"
            ),
        );
        open_port_22(&format!("{side}-back"));
    };
    pair.by_hand(open_up, "update update update");
}

#[test]
fn a_setting_that_leaves_the_file_and_stays_is_said_to() {
    let group = |settings| file(json!({"it": ["aws_security_group", settings]}));
    let environment = Team::new("left-behind")
        .with_provider(aws())
        .environment("test", &group(json!({"name": "left", "ingress": [rule(22)]})));
    environment.sync();
    environment.edit_file(&group(json!({"name": "left"})));
    assert_has(
        environment.refresh().text(),
        "it: ingress has left the file and stays as it is; to remove it, write it as []",
    );
    assert_has(environment.edit_file(&group(json!({"name": "left", "ingress": []}))).text(), "- ingress");
    assert_lacks(environment.sync().text(), "has left the file");
}

#[test]
fn an_ignored_hash_settles_and_other_default_tags_are_no_drift() {
    let mut aws = aws();
    aws["config"]["default_tags"] = json!({"tags": {"owner": "shop"}});
    let team = Team::new("settled").with_provider(aws);
    let images = by_hand("ec2", "POST", "/", "Action=DescribeImages&Version=2016-11-15");
    let image = images.split("<imageId>").nth(1).unwrap().split('<').next().unwrap();
    let settings =
        json!({"name": "boot", "image_id": image, "instance_type": "t3.small", "user_data": "echo hello"});
    let resources = json!({
        "boot": {"type": "terraform/aws_launch_configuration", "settings": settings, "lifecycle": {"ignore-changes": ["user_data"]}},
        "note": {"type": "terraform/aws_ssm_parameter", "settings": {"name": "settled", "type": "String", "value": "a"}},
    });
    let environment = team.environment("test", &json!({"resources": resources}).to_string());
    environment.sync();
    team.edit_provisioner(
        "aws",
        json!({"terraform": {"config": {"default_tags": {"tags": {"owner": null, "team": "shop"}}}}}),
    );
    let status = environment.refresh();
    assert_eq!(
        (&status["drift"]["count"], status.changes()),
        (&json!(0), vec!["update note".to_owned()]),
        "{}",
        status.text()
    );
    environment.sync();
}
