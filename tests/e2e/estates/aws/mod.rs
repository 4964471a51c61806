//! The round trip in two regions of moto, with the state in its S3.

use super::drifted;
use crate::support::*;

const OBJECTS: usize = 30;

#[test]
fn an_estate_in_two_regions_is_observed_adopted_changed_and_given_back() {
    let (team, moto) = (Team::new("aws-roundtrip"), Moto::start());
    let ec2 = |action: &str| {
        let form = [("Content-Type", "application/x-www-form-urlencoded")];
        moto.call("ec2", "POST", "/", &form, &format!("Version=2016-11-15&Action={action}"))
    };
    moto.call("us-east-1/s3", "PUT", "/states", &[], "");
    let project = Project::copy_of(&team, &in_project("tests/e2e/estates/aws"));
    project.write("terraform.tfvars", &format!("moto = {:?}", moto.url));
    project.write("../backend.hcl", &format!("endpoints = {{ s3 = {:?} }}", moto.url));
    project.init("-backend-config=../backend.hcl");
    project.apply("");
    let output =
        |name: &str| project.shell(&format!("tofu output -json {name}")).ok().replace(['"', '\n'], "");
    let secrets = output("secrets");

    project.migrate("--observe");
    let environment = team.existing("aws-roundtrip");
    let status =
        environment.wait(|it| it["states"][0]["objects"] == OBJECTS && !it.text().contains("unchecked"));
    assert_eq!((drifted(&status), status["phase"].as_str()), (vec![], Some("InSync")), "{}", status.text());
    assert_has(status["drift"]["baseline"].to_string(), r#"aws_route_table.it[0]","settings":["route"]"#);

    // The group's rules are another resource's work, but this one is nobody's.
    let rule = format!(
        "SecurityGroupIngress&GroupId={}&IpPermissions.1.IpProtocol=tcp&IpPermissions.1.FromPort=22\
         &IpPermissions.1.ToPort=22&IpPermissions.1.IpRanges.1.CidrIp=0.0.0.0/0",
        output("group")
    );
    ec2(&format!("Authorize{rule}"));
    ec2(&format!("CreateTags&ResourceId.1={}&Tag.1.Key=Name&Tag.1.Value=typed-by-hand", output("vpc")));
    let status = environment.refresh();
    assert_eq!(
        drifted(&status),
        ["observe.main.aws_security_group.web changed", "observe.main.aws_vpc.it changed"]
    );
    assert_lacks(environment.public_record(), "typed-by-hand");

    ec2(&format!("Revoke{rule}"));
    project.write("more.auto.tfvars", "ports = [8443]");
    project.apply("");
    let status = environment.refresh();
    assert_eq!(drifted(&status), [""; 0], "{}", status.text());

    let writes = moto.writes_during(|| {
        project.migrate("");
        let status = environment.wait(|it| it["plan"]["id"].is_string() && it["plan"]["incomplete"] == false);
        let imports = status.changes().iter().filter(|it| it.starts_with("import ")).count();
        assert_eq!((imports, status.changes().len()), (OBJECTS, OBJECTS), "{}", status.text());
        environment.sync();
    });
    assert_eq!(writes, [""; 0]);

    project.write("more.auto.tfvars", "ports = [80, 8443]");
    project.migrate("");
    let status = environment.wait(|it| it["plan"]["id"].is_string());
    assert_eq!(status.changes(), [r#"create module.main.aws_vpc_security_group_ingress_rule.web["80"]"#]);
    assert_eq!(moto.writes_during(|| drop(environment.sync())), ["AuthorizeSecurityGroupIngress"]);

    project.take_back("aws-roundtrip", "");
    assert_eq!(output("secrets"), secrets);
}
