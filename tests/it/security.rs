//! TLS, mutual TLS and SASL against a broker that demands them.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{Broker, Daemon, Message, Topics, free_port, run};

/// Leading zeros, since a password must never be read as a number.
const PASSWORD: &str = "00731337";

fn make_certificates(folder: &Path) {
    let script = "set -e
        new='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
        for authority in ca stranger; do openssl req -x509 $new -subj /CN=$authority -keyout $authority.key -out $authority.crt; done
        for name in broker client; do
            openssl req $new -subj /CN=$name -keyout $name.key |
                openssl x509 -req -CA ca.crt -CAkey ca.key -CAcreateserial -extfile <(echo subjectAltName=IP:127.0.0.1) -out $name.crt
        done
        cat broker.key broker.crt > broker.pem";
    run(Command::new("bash").args(["-c", script]).current_dir(folder), "").ok();
}

fn secured_broker(folder: &str, [tls, mutual, sasl]: [u16; 3]) -> Broker {
    let broker = Broker::new(|listeners| {
        format!(
            "listeners={listeners},TLS://127.0.0.1:{tls},MUTUAL://127.0.0.1:{mutual},SASL://127.0.0.1:{sasl}
            listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,TLS:SSL,MUTUAL:SSL,SASL:SASL_SSL
            ssl.keystore.type=PEM
            ssl.keystore.location={folder}/broker.pem
            ssl.truststore.type=PEM
            ssl.truststore.location={folder}/ca.crt
            listener.name.mutual.ssl.client.auth=required
            sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
            listener.name.sasl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_app=\"{PASSWORD}\";
            listener.name.sasl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
            listener.name.sasl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
            "
        )
    });
    for mechanism in ["SCRAM-SHA-256", "SCRAM-SHA-512"] {
        let credential = format!("{mechanism}=[password={PASSWORD}]");
        run(
            broker.script().args([
                "configs",
                "--alter",
                "--entity-type",
                "users",
                "--entity-name",
                "app",
                "--add-config",
                &credential,
            ]),
            "",
        )
        .ok();
    }
    broker
}

#[test]
fn each_kind_of_security_carries_reviews_and_each_mistake_is_named() {
    let folder = tempfile::tempdir().unwrap();
    make_certificates(folder.path());
    fs::write(folder.path().join("password"), format!("{PASSWORD}\n")).unwrap();
    let (folder, ports) = (folder.path().display().to_string(), [free_port(), free_port(), free_port()]);
    let broker = secured_broker(&folder, ports);

    let connect = |port: u16, protocol: &str| {
        format!("kafka.brokers=127.0.0.1:{port} P.security_protocol={protocol} P.ssl_ca_location={folder}/ca.crt")
    };
    let (tls, mutual, sasl) =
        (connect(ports[0], "ssl"), connect(ports[1], "ssl"), connect(ports[2], "sasl_ssl") + " P.sasl_username=app");
    let expand = |settings: &str| settings.replace(" P.", " kafka.properties.");
    for settings in [
        tls.clone(),
        format!(
            "{mutual} P.ssl_certificate_location={folder}/client.crt kafka.property_files.ssl_key_pem={folder}/client.key"
        ),
        format!("{sasl} P.sasl_mechanism=PLAIN P.sasl_password={PASSWORD}"),
        format!("{sasl} P.sasl_mechanism=SCRAM-SHA-256 P.sasl_password={PASSWORD}"),
        format!(
            "{sasl} P.sasl_mechanism=SCRAM-SHA-512 kafka.property_files.sasl_password={folder}/password kafka.delivery=exactly-once"
        ),
    ] {
        let topics = Topics::new(&broker, 1);
        topics.produce([Message::review(1)]);
        let mut daemon = Daemon::start(&topics, &expand(&settings).split(' ').collect::<Vec<_>>());
        daemon.catch_up(&topics);
        assert_eq!(topics.read(&topics.output).len(), 1, "{settings}");
        assert!(!daemon.log().contains(PASSWORD) && !daemon.log().contains("PRIVATE KEY"));
    }

    let topics = Topics::new(&broker, 1);
    for (settings, cause) in [
        (
            format!("{sasl} P.sasl_mechanism=PLAIN P.sasl_password=hunter2"),
            "check sasl.mechanism, sasl.username and sasl.password",
        ),
        (format!("{sasl} P.sasl_mechanism=SCRAM-SHA-512 P.sasl_password=hunter2"), "invalid credentials"),
        (tls.replace("ca.crt", "stranger.crt"), "certificate verify failed"),
        (mutual, "the client's certificate"),
        (connect(ports[0], "plaintext"), "security.protocol"),
    ] {
        let settings = expand(&settings) + " kafka.connect_timeout_ms=1";
        let ran = run(&mut topics.command("run", &settings.split(' ').collect::<Vec<_>>()), "").ends(1, &[cause]);
        assert!(!ran.stderr.contains("hunter2"));
    }
}
