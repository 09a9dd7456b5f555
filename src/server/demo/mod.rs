//! The daemon between two topics of librdkafka's embedded broker.

mod audience;
mod show;

use anyhow::{Result, anyhow};
use aspectd_core::review::OffsetUnit;
use aspectd_formats::files::Entries;
use aspectd_kafka::StreamSettings;
use aspectd_store::Store;
use aspectd_store::keep::Retention;
use aspectd_system::{Secret, Shutdown, threads};
use rdkafka::mocking::MockCluster;

use crate::settings::DaemonSettings;
use crate::{answering, daemon};
use audience::Audience;

/// With `serves`, it goes on until it is interrupted. Says whether every review came out.
pub fn run(reviews: Entries, given: DaemonSettings, serves: bool) -> Result<bool> {
    let broker = MockCluster::new(1)?;
    let settings = on_embedded_broker(given, broker.bootstrap_servers(), serves);
    let StreamSettings { kafka, input, output, .. } = &settings.stream;
    for topic in [&input.topics[0], &output.topic, &output.dead_letter_topic] {
        broker.create_topic(topic, 1, 1)?;
    }
    let (mut audience, shutdown) = (Audience::new(&settings.stream, reviews)?, Shutdown::default());
    let store = match (serves, &settings.store.url) {
        (false, _) => None,
        (true, None) => Some((Store::temporary()?, Retention::default())),
        (true, Some(_)) => Some(answering::store_of_a_daemon(&settings)?),
    };
    let serving = {
        let (settings, shutdown) = (settings.clone(), shutdown.clone());
        threads::spawn("daemon", move || daemon::run_with(&settings, store, &shutdown))?
    };

    let mut watch = || {
        while !serving.is_finished() && !audience.has_seen_all() {
            audience.turn()?;
        }
        if serves && !serving.is_finished() {
            eprintln!(
                "Open http://{}/, or send reviews to the topic {} at {}. Ctrl-C stops.",
                settings.http.listen, input.topics[0], kafka.brokers[0]
            );
            while !serving.is_finished() {
                audience.turn()?;
            }
        }
        anyhow::Ok(())
    };
    let watched = watch();
    shutdown.request();
    serving.join().map_err(|_| anyhow!("the daemon has crashed"))??;
    watched.map(|()| audience.is_clean && audience.has_seen_all())
}

/// The user's own Kafka settings, with their secrets, are for another broker.
fn on_embedded_broker(given: DaemonSettings, address: String, serves: bool) -> DaemonSettings {
    let mut stream = StreamSettings::default();
    stream.kafka.brokers = vec![address];
    (stream.input.max_chars, stream.input.max_failure_share) = (given.stream.input.max_chars, 1.0);
    (stream.input.liked_fields, stream.input.disliked_fields) = (vec!["liked".to_owned()], vec!["disliked".to_owned()]);
    stream.output.offset_unit = OffsetUnit::Utf8;
    stream.output.quotes = serves;
    // The embedded broker cannot describe its topics, and makes a classic group wait to join.
    stream.output.max_message_bytes = Some(2 << 20);
    stream.kafka.consumer_properties.0.insert("group.protocol".to_owned(), Secret::new("consumer"));
    let DaemonSettings { model, taxonomy, store, mut http, metrics, .. } = given;
    http.api = serves;
    if !serves {
        http.listen = "127.0.0.1:0".to_owned();
    }
    DaemonSettings { stream, model, taxonomy, store, http, metrics, ..DaemonSettings::default() }
}
