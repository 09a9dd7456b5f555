//! The fault suite: three replicas under load, on a broker of their own, while things break.
//!
//! `FAULT_REVIEWS` and `FAULT_COUNT` size each run. `scripts/fault-suite` is the long form.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use rdkafka::mocking::{MockCluster, MockCoordinator};
use serde_json::json;

use crate::daemon::DELIVERIES;
use crate::support::{Broker, Daemon, Message, Topics};

const PARTITIONS: u64 = 6;
const KEYS: usize = 50;
/// One record in this many is not JSON, so that dead letters go through the faults too.
const BAD_EVERY: usize = 100;

type Fault = (&'static str, fn(&mut Cluster));
const FAULTS: [Fault; 5] = [
    ("kill -9, twice", Cluster::kill_twice),
    ("a replica leaves and another joins", Cluster::leave_and_join),
    ("a frozen replica wakes after its partitions moved", Cluster::freeze),
    ("the broker restarts", Cluster::restart_broker),
    ("SIGTERM with the broker down", Cluster::terminate_without_broker),
];

struct Cluster {
    replicas: Vec<Daemon>,
    topics: Topics,
    broker: Broker,
    settings: Vec<&'static str>,
    random: fastrand::Rng,
    started: usize,
    produced: usize,
    reviews_per_fault: usize,
}

fn partitions(replica: &Daemon) -> u64 {
    replica.metric("aspectd_assigned_partitions")
}

/// With the broker down, or on a busy machine, the short drain runs out. Nothing may be lost either way.
fn assert_has_left(replica: &mut Daemon) {
    assert!(matches!(replica.exit_status(), 0 | 1));
    assert!(!replica.log().contains("a bug in aspectd"));
}

impl Cluster {
    fn start_replica(&mut self) {
        // Every other replica is a static member.
        self.started += 1;
        let instance = format!(
            "kafka.instance_id={}",
            if self.started.is_multiple_of(2) { self.started.to_string() } else { String::new() }
        );
        self.replicas.push(Daemon::start(&self.topics, &[&self.settings[..], &[&instance]].concat()));
    }

    fn wait_for_balance(&mut self) {
        let share = PARTITIONS / self.replicas.len() as u64;
        for replica in &mut self.replicas {
            replica.wait_until("it has its share of the partitions", |replica| partitions(replica) == share);
        }
    }

    /// Adds load, and takes out a replica that is in the middle of it.
    fn busy_replica(&mut self, reviews: usize) -> Daemon {
        let mut replica = self.replicas.swap_remove(self.random.usize(..self.replicas.len()));
        let before = replica.metric("aspectd_reviews_total");
        let record = |id: usize| {
            let text = ["Good soup.", "Le service était lent.", "Nice view. Rude staff.", "好吃"][id % 4];
            let value = if id.is_multiple_of(BAD_EVERY) {
                format!("bad {id}")
            } else {
                json!({"id": id, "text": text}).to_string()
            };
            Message::new(value).keyed((id % KEYS).to_string())
        };
        self.topics.produce((self.produced..self.produced + reviews).map(record));
        self.produced += reviews;
        replica.wait_until("it is at work", |replica| {
            replica.metric("aspectd_in_flight_records") > 0 || replica.metric("aspectd_reviews_total") > before
        });
        std::thread::sleep(std::time::Duration::from_millis(self.random.u64(..250)));
        replica
    }

    fn kill_twice(&mut self) {
        drop(self.busy_replica(self.reviews_per_fault / 2));
        drop(self.busy_replica(self.reviews_per_fault - self.reviews_per_fault / 2));
        self.start_replica();
        self.start_replica();
    }

    fn leave_and_join(&mut self) {
        let mut leaver = self.busy_replica(self.reviews_per_fault);
        self.start_replica();
        leaver.signal("TERM");
        assert_has_left(&mut leaver);
    }

    fn freeze(&mut self) {
        let sleeper = self.busy_replica(self.reviews_per_fault);
        sleeper.signal("STOP");
        self.wait_for_balance();
        sleeper.signal("CONT");
        self.replicas.push(sleeper);
    }

    fn restart_broker(&mut self) {
        let replica = self.busy_replica(self.reviews_per_fault);
        self.replicas.push(replica);
        self.broker.control(if self.random.bool() { "kill" } else { "stop" });
        self.broker.control("start");
    }

    fn terminate_without_broker(&mut self) {
        let mut leaver = self.busy_replica(self.reviews_per_fault);
        self.broker.control("kill");
        leaver.signal("TERM");
        assert_has_left(&mut leaver);
        self.broker.control("start");
        self.start_replica();
    }
}

fn number(variable: &str, default: usize) -> usize {
    std::env::var(variable).map_or(default, |value| value.parse().unwrap())
}

fn survive(delivery: &'static str, protocol: &'static str) {
    let (reviews, faults) = (number("FAULT_REVIEWS", 10_000), number("FAULT_COUNT", FAULTS.len()));
    let broker = Broker::new(|_| String::new());
    let mut settings =
        vec![delivery, protocol, "model.workers=1", "kafka.drain_timeout_ms=8000", "kafka.max_in_flight_records=300"];
    // Short timeouts, so that the suite spends its time on faults and not on waiting.
    settings.push("kafka.producer_properties.transaction_timeout_ms=6000");
    if protocol.ends_with("classic") {
        settings.push("kafka.properties.session_timeout_ms=6000");
    }
    let topics = Topics::new(&broker, PARTITIONS as i32);
    let random = fastrand::Rng::with_seed(number("FAULT_SEED", 1) as u64);
    let mut cluster = Cluster {
        replicas: Vec::new(),
        topics,
        broker,
        settings,
        random,
        started: 0,
        produced: 0,
        reviews_per_fault: reviews.div_ceil(faults),
    };
    (0..3).for_each(|_| cluster.start_replica());
    cluster.wait_for_balance();
    for (name, fault) in FAULTS.into_iter().cycle().take(faults) {
        let started = Instant::now();
        fault(&mut cluster);
        cluster.wait_for_balance();
        println!("{delivery} {protocol}: {name}: balanced again after {:.0?}", started.elapsed());
    }
    let Cluster { replicas, topics, produced, .. } = &mut cluster;
    replicas[0].catch_up(topics);
    replicas.iter_mut().for_each(Daemon::stop);

    let (mut events, mut letters) = (Vec::new(), Vec::new());
    let ids = |events: &[usize], letters: &[usize]| events.iter().chain(letters).copied().collect::<BTreeSet<_>>();
    // A killed replica's open transaction hides what follows it until the broker aborts it.
    for _ in 0..10 {
        events = topics.read(&topics.output).iter().map(|event| event.review_id().parse().unwrap()).collect();
        letters = topics
            .read(&topics.dead_letters)
            .into_iter()
            .map(|letter| String::from_utf8(letter.value.unwrap()).unwrap()[4..].parse().unwrap())
            .collect();
        if ids(&events, &letters).len() == *produced {
            break;
        }
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    let seen = ids(&events, &letters);
    let lost: Vec<_> = (0..*produced).filter(|id| !seen.contains(id)).collect();
    let repeated = events.len() + letters.len() - seen.len();
    println!("{delivery} {protocol}: {produced} records, {faults} faults, {} lost, {repeated} repeated", lost.len());
    assert!(lost.is_empty(), "lost {lost:?}");
    assert!(letters.iter().all(|id| id.is_multiple_of(BAD_EVERY)), "a fault made a dead letter");
    assert!(repeated == 0 || delivery == DELIVERIES[0]);

    let (mut met, mut latest) = (BTreeSet::new(), BTreeMap::new());
    for id in events.into_iter().filter(|&id| met.insert(id)) {
        assert!(latest.insert(id % KEYS, id) < Some(id), "{id} came after a later review with its key");
    }
}

const CLASSIC: &str = "kafka.consumer_properties.group_protocol=classic";
const KIP_848: &str = "kafka.consumer_properties.group_protocol=consumer";

#[test]
fn at_least_once_loses_nothing_with_cooperative_rebalancing() {
    survive(DELIVERIES[0], CLASSIC);
}

#[test]
fn exactly_once_loses_and_repeats_nothing_with_cooperative_rebalancing() {
    survive(DELIVERIES[1], CLASSIC);
}

#[test]
fn at_least_once_loses_nothing_with_kip_848() {
    survive(DELIVERIES[0], KIP_848);
}

#[test]
fn exactly_once_loses_and_repeats_nothing_with_kip_848() {
    survive(DELIVERIES[1], KIP_848);
}

/// With one broker, the crash has to fall between two requests. librdkafka's mock cluster gives
/// each request a broker of its own, so that only the second fails.
#[test]
fn a_commit_that_waits_for_the_group_coordinator_does_not_hold_up_a_stop() {
    let cluster = MockCluster::new(2).unwrap();
    let topics = Topics::named(cluster.bootstrap_servers(), 1);
    for topic in [&topics.input, &topics.output, &topics.dead_letters] {
        cluster.create_topic(topic, 1, 1).unwrap();
        cluster.partition_leader(topic, 0, Some(1)).unwrap();
    }
    cluster.coordinator(MockCoordinator::Transaction(format!("{}-a", topics.group)), 1).unwrap();
    cluster.coordinator(MockCoordinator::Group(topics.group.clone()), 2).unwrap();
    let settings = ["kafka.instance_id=a", "kafka.drain_timeout_ms=1000", "output.max_message_bytes=100000"];
    let mut daemon = Daemon::start(&topics, &[&settings[..], &[DELIVERIES[1]]].concat());
    topics.produce([Message::review(0)]);
    daemon.wait_until("a transaction is committed", |daemon| daemon.metric("aspectd_reviews_total") == 1);
    cluster.broker_down(2).unwrap();
    topics.produce([Message::review(1)]);
    daemon.wait_until("the next event is written", |_| topics.read(&topics.output).len() == 2);
    daemon.signal("TERM");
    assert_eq!(daemon.exit_status(), 1);
    assert!(daemon.log().contains("stopped before it could send offsets"));
}
