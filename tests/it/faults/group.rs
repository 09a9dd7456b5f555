//! Three replicas in one mode of delivery, their load, and the count of what they wrote.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::json;

use crate::daemon::DELIVERIES;
use crate::support::{Daemon, Message, Topics};

const PARTITIONS: u64 = 6;
const KEYS: usize = 50;
/// One record in this many is not JSON, so that dead letters go through the faults too.
const BAD_EVERY: usize = 100;
/// Of a fault's load, one part in this many goes in at once. The rest goes on arriving while things break.
const BURST: usize = 2;
const TRICKLES: usize = 10;

pub struct Group {
    pub replicas: Vec<Daemon>,
    pub topics: Topics,
    name: String,
    settings: Vec<String>,
    random: fastrand::Rng,
    started: usize,
    produced: usize,
    /// Ends when the load of the present fault is in.
    feeder: Option<std::thread::JoinHandle<()>>,
}

fn record(id: usize) -> Message {
    let text = ["Good soup.", "Le service était lent.", "Nice view. Rude staff.", "好吃"][id % 4];
    let value =
        if id.is_multiple_of(BAD_EVERY) { format!("bad {id}") } else { json!({"id": id, "text": text}).to_string() };
    Message::new(value).keyed((id % KEYS).to_string())
}

impl Group {
    pub fn start(brokers: &str, delivery: &str, protocol: &str, more: &[&str], seed: u64) -> Self {
        let mut settings = vec![delivery, "model.workers=1", "kafka.drain_timeout_ms=4000"];
        settings.extend(["kafka.max_in_flight_records=300", "kafka.producer_properties.transaction_timeout_ms=6000"]);
        settings.extend((protocol == "classic").then_some("kafka.properties.session_timeout_ms=6000"));
        let protocol_setting = format!("kafka.consumer_properties.group_protocol={protocol}");
        let mut group = Self {
            replicas: Vec::new(),
            topics: Topics::created(brokers.to_owned(), PARTITIONS as i32, &[]),
            name: format!("{delivery} {protocol}"),
            settings: settings.iter().chain(more).map(ToString::to_string).chain([protocol_setting]).collect(),
            random: fastrand::Rng::with_seed(seed),
            started: 0,
            produced: 0,
            feeder: None,
        };
        (0..3).for_each(|_| group.start_replica());
        group.wait_for_balance();
        group
    }

    /// Every other replica is a static member.
    pub fn start_replica(&mut self) {
        self.started += 1;
        let instance = if self.started.is_multiple_of(2) { self.started.to_string() } else { String::new() };
        let instance = format!("kafka.instance_id={instance}");
        let settings: Vec<_> = self.settings.iter().chain([&instance]).map(String::as_str).collect();
        self.replicas.push(Daemon::start(&self.topics, &settings));
    }

    pub fn wait_for_balance(&mut self) {
        let share = PARTITIONS / self.replicas.len() as u64;
        for replica in &mut self.replicas {
            replica.wait_until("it has its share", |replica| replica.metric("aspectd_assigned_partitions") == share);
        }
    }

    /// Starts the load, and returns when the last of the replicas is in the middle of it.
    pub fn load(&mut self, reviews: usize) {
        self.finish_loading();
        self.random.shuffle(&mut self.replicas);
        let (first, topics) = (self.produced, self.topics.clone());
        let (rest, replica) = (first + reviews / BURST, self.replicas.last_mut().unwrap());
        let before = replica.metric("aspectd_reviews_total");
        self.produced += reviews;
        let portions = (rest..self.produced).map(record).collect::<Vec<_>>();
        self.feeder = Some(std::thread::spawn(move || {
            let producer = topics.producer("none");
            topics.send(&producer, (first..rest).map(record));
            for portion in portions.chunks(portions.len().div_ceil(TRICKLES)) {
                topics.send(&producer, portion.iter().cloned());
                std::thread::sleep(Duration::from_millis(300));
            }
        }));
        // A replica that was away for a moment may find that the others have done its share.
        let is_over = || self.feeder.iter().all(|feeder| feeder.is_finished()) && self.topics.lag() == Some(0);
        replica.wait_until("it is at work", |replica| {
            replica.metric("aspectd_in_flight_records") > 0
                || replica.metric("aspectd_reviews_total") > before
                || is_over()
        });
    }

    fn finish_loading(&mut self) {
        self.feeder.take().into_iter().for_each(|feeder| feeder.join().unwrap());
    }

    pub fn catch_up(&mut self) {
        self.finish_loading();
        self.replicas[0].catch_up(&self.topics);
    }

    pub fn kill_two(&mut self) {
        for _ in 0..2 {
            self.replicas.pop();
            std::thread::sleep(Duration::from_millis(self.random.u64(..500)));
        }
        (0..2).for_each(|_| self.start_replica());
    }

    /// With the brokers away, or on a busy machine, the short drain runs out. Nothing may be lost either way.
    pub fn replace_one(&mut self) {
        let mut leaver = self.replicas.pop().unwrap();
        leaver.signal("TERM");
        self.start_replica();
        assert!(matches!(leaver.exit_status(), 0 | 1) && !leaver.log().contains("a bug in aspectd"));
    }

    pub fn freeze_one(&mut self) {
        let sleeper = self.replicas.pop().unwrap();
        sleeper.signal("STOP");
        self.wait_for_balance();
        sleeper.signal("CONT");
        self.replicas.push(sleeper);
    }

    /// Compares what went in with what came out.
    pub fn audit(&mut self) {
        self.catch_up();
        self.replicas.iter_mut().for_each(Daemon::stop);
        let (mut events, mut letters, mut seen) = (Vec::<usize>::new(), Vec::<usize>::new(), BTreeSet::new());
        // A killed replica's open transaction hides what follows it until the broker aborts it.
        for _ in 0..10 {
            events =
                self.topics.read(&self.topics.output).iter().map(|event| event.review_id().parse().unwrap()).collect();
            let id = |letter: Message| String::from_utf8(letter.value.unwrap()).unwrap()[4..].parse::<usize>().unwrap();
            letters = self.topics.read(&self.topics.dead_letters).into_iter().map(id).collect();
            seen = events.iter().chain(&letters).copied().collect();
            if seen.len() == self.produced {
                break;
            }
            std::thread::sleep(Duration::from_secs(1));
        }
        let lost: Vec<_> = (0..self.produced).filter(|id| !seen.contains(id)).collect();
        let repeated = events.len() + letters.len() - seen.len();
        println!("{}: {} records, {} lost, {repeated} repeated", self.name, self.produced, lost.len());
        assert!(lost.is_empty(), "{} lost {lost:?}", self.name);
        assert!(letters.iter().all(|id| id.is_multiple_of(BAD_EVERY)), "a fault made a dead letter");
        assert!(repeated == 0 || self.name.starts_with(DELIVERIES[0]), "{} repeated {repeated}", self.name);

        let (mut met, mut latest) = (BTreeSet::new(), BTreeMap::new());
        for id in events.into_iter().filter(|&id| met.insert(id)) {
            assert!(
                latest.insert(id % KEYS, id) < Some(id),
                "{}: {id} came after a later review with its key",
                self.name
            );
        }
    }
}
