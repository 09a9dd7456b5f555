//! The fault suite. Both kinds of delivery under both group protocols share three brokers, and meet
//! the same faults under load. `FAULT_REVIEWS`, `FAULT_COUNT` and `FAULT_SEED` size and vary a run;
//! `scripts/fault-suite` is the long form.

mod cluster;
mod disk;
mod group;
mod link;

use std::time::{Duration, Instant};

use cluster::Cluster;
use disk::Disk;
use group::Group;

use crate::daemon::DELIVERIES;
use crate::support::{Registry, eventually, tiny_bundle};

/// Longer than a member's session, a transaction, and a follower's place among those in sync.
const CUT: Duration = Duration::from_secs(8);
const LOAD_OF_A_RESTART: usize = 200;

type Fault = (&'static str, fn(&mut Site));
const FAULTS: [Fault; 9] = [
    ("kill -9 of two replicas", |site| site.each(Group::kill_two)),
    ("a leader is killed", Site::kill_a_leader),
    ("a model is swapped", Site::swap_the_model),
    ("a frozen replica wakes after its partitions moved", |site| site.each(Group::freeze_one)),
    ("the brokers restart in turn", Site::restart_in_turn),
    ("a replica leaves and another joins", |site| site.each(Group::replace_one)),
    ("one broker is cut off", Site::cut_one_off),
    ("the registry's disk is full", Site::fill_the_disk),
    ("SIGTERM with every broker cut off", Site::terminate_in_a_cut),
];
/// Comes once, after the first round. Kafka's own group coordinator does not always survive it: see docs/delivery.md.
const BLACKOUT: Fault = ("every broker is killed", Site::kill_the_brokers);

/// The fields are dropped in this order.
struct Site {
    groups: Vec<Group>,
    disk: Option<Disk>,
    registry: Registry,
    cluster: Cluster,
    random: fastrand::Rng,
    versions: usize,
}

fn side_by_side<T: Send, R: Send>(items: impl IntoIterator<Item = T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

impl Site {
    fn start(seed: u64) -> Self {
        let (cluster, registry) = (Cluster::start(), Registry::in_a_folder());
        let disk = Disk::mount(registry.folder());
        registry.models(&["promote", &registry.publish(&tiny_bundle("tiny-0"))]).ok();
        let modes = DELIVERIES.into_iter().flat_map(|delivery| [(delivery, "classic"), (delivery, "consumer")]);
        let (address, settings) = (&cluster.address, registry.settings(&[]));
        let groups =
            side_by_side(modes, |(delivery, protocol)| Group::start(address, delivery, protocol, &settings, seed));
        Self { groups, disk, registry, cluster, random: fastrand::Rng::with_seed(seed), versions: 0 }
    }

    fn each(&mut self, work: impl Fn(&mut Group) + Sync) {
        side_by_side(&mut self.groups, work);
    }

    /// The brokers that hold all of each partition, once `are_wanted` holds for every one.
    fn wait_for_brokers(&self, are_wanted: impl Fn(&[i32]) -> bool) -> Vec<Vec<i32>> {
        let mut found = None;
        assert!(eventually(|| {
            found = self.groups[0].topics.in_sync().filter(|all| all.iter().all(|brokers| are_wanted(brokers)));
            found.is_some()
        }));
        found.unwrap()
    }

    fn kill_a_leader(&mut self) {
        let partitions = self.wait_for_brokers(|brokers| brokers.len() == 3);
        let leader = self.random.choice(partitions).unwrap()[0];
        self.cluster.brokers[leader as usize - 1].control("kill");
        self.wait_for_brokers(|brokers| !brokers.contains(&leader));
        self.cluster.brokers[leader as usize - 1].control("start");
    }

    fn restart_in_turn(&mut self) {
        for index in 0..self.cluster.brokers.len() {
            self.wait_for_brokers(|brokers| brokers.len() == 3);
            // The fault's own load is over before the first broker is back.
            self.each(|group| group.load(LOAD_OF_A_RESTART));
            self.cluster.brokers[index].control("stop");
            self.cluster.brokers[index].control("start");
        }
    }

    fn kill_the_brokers(&mut self) {
        self.cluster.control("kill");
        self.cluster.control("start");
    }

    /// Its controller still hears from it, so it stays a leader that nobody can reach.
    fn cut_one_off(&mut self) {
        let link = self.random.choice(&self.cluster.links).unwrap();
        link.cut();
        std::thread::sleep(CUT);
        link.mend(self.random.bool());
    }

    fn terminate_in_a_cut(&mut self) {
        let (links, started) = (&self.cluster.links, Instant::now());
        links.iter().for_each(link::Link::cut);
        side_by_side(&mut self.groups, Group::replace_one);
        std::thread::sleep(CUT.saturating_sub(started.elapsed()));
        links.iter().for_each(|link| link.mend(self.random.bool()));
    }

    fn swap_the_model(&mut self) {
        self.versions += 1;
        let version = self.registry.publish(&tiny_bundle(&format!("tiny-{}", self.versions)));
        self.registry.models(&["promote", &version]).ok();
        self.each(|group| group.replicas.iter_mut().for_each(|replica| replica.wait_for_model(&version)));
    }

    fn fill_the_disk(&mut self) {
        let Some(disk) = &self.disk else {
            return crate::support::say_skipped("the full disk, since this account may not mount one");
        };
        let (live, bundle) = (self.registry.live(), tiny_bundle(&format!("tiny-{}", self.versions + 1)));
        disk.fill();
        self.registry.models(&["publish", bundle.path().to_str().unwrap()]).ends(1, &["No space left"]);
        self.registry.models(&["rollback"]).ends(1, &["No space left"]);
        side_by_side(&mut self.groups, |group| {
            group.replace_one();
            group.replicas.last_mut().unwrap().wait_for_model(live.as_deref().unwrap());
        });
        disk.free();
        assert_eq!(self.registry.live(), live);
        self.swap_the_model();
    }
}

#[test]
fn no_fault_loses_a_review_and_exactly_once_repeats_none() {
    let number = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (reviews, faults): (usize, _) = (number("FAULT_REVIEWS", 10_000), number("FAULT_COUNT", FAULTS.len()));
    let mut site = Site::start(number("FAULT_SEED", 1) as u64);
    let order = FAULTS.into_iter().chain([BLACKOUT]).chain(FAULTS.into_iter().cycle());
    for (number, (name, fault)) in (1..=faults).zip(order) {
        let started = Instant::now();
        site.each(|group| group.load(reviews.div_ceil(faults)));
        fault(&mut site);
        site.each(Group::wait_for_balance);
        println!("{number}: {name}: balanced again after {:.0?}", started.elapsed());
    }
    site.each(Group::audit);
}
