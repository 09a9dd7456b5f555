//! The consumer: records and rebalances as values, in the order they happened.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use crossbeam_channel::Sender;
use parking_lot::Mutex;
use rdkafka::bindings::{rd_kafka_mem_free, rd_kafka_memberid};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, ConsumerGroupMetadata, RebalanceProtocol};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use crate::client::{Client, Reporter};
use crate::connection::Connection;
use crate::failure::{Fenced, Permanent, PlaceTaken};
use crate::lag;
use crate::ledger::Partition;
use crate::notice::Notice;
use crate::record::Record;
use crate::settling::{STUCK, Settling};

/// A static member whose session has ended rejoins under a new id. For this long, a request that
/// it made under the old id may still arrive, and the broker takes that for a second replica.
const STALE_REQUESTS: Duration = Duration::from_secs(120);
/// Under KIP-848 a broker names a member's partitions once. If that answer comes too late, librdkafka
/// never asks again, and they have no reader. So the member rejoins, once timeouts have ceased for this long.
const QUIET_BEFORE_REJOINING: Duration = Duration::from_secs(10);

pub enum Polled {
    Record(Record),
    Assigned(Vec<Partition>),
    /// The group waits until `Source::give_up` is called. If the partitions are lost, another
    /// member may have them already, and nothing can be committed for them.
    Revoking {
        partitions: Vec<Partition>,
        is_lost: bool,
    },
}

#[derive(Default)]
struct Callbacks {
    reporter: Reporter,
    /// Whether the latest rebalance assigns, and its partitions.
    rebalance: Mutex<Option<(bool, TopicPartitionList)>>,
    is_closing: AtomicBool,
    coordinator_timed_out: Mutex<Option<Instant>>,
    session_ended: Mutex<Option<Instant>>,
}

impl Callbacks {
    /// True once for each run of timeouts.
    fn may_have_missed_partitions(&self, now: Instant) -> bool {
        self.coordinator_timed_out.lock().take_if(|last| now - *last >= QUIET_BEFORE_REJOINING).is_some()
    }

    fn may_have_stale_requests(&self, now: Instant) -> bool {
        self.session_ended.lock().is_some_and(|ended| now - ended < STALE_REQUESTS)
    }
}

impl ClientContext for Callbacks {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        if facility == "REQTMOUT" && message.contains("GroupCoordinator") {
            *self.coordinator_timed_out.lock() = Some(Instant::now());
        }
        // A pump that was waiting for a commit learns of the loss and of the fencing at once, and only this says which came first.
        if facility == "SESSTMOUT" {
            *self.session_ended.lock() = Some(Instant::now());
        }
        self.reporter.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.reporter.error(error, reason);
    }
}

impl ConsumerContext for Callbacks {
    /// Only notes the rebalance, so that the pump can drain before it answers.
    fn rebalance(&self, consumer: &BaseConsumer<Self>, kind: RDKafkaRespErr, partitions: &mut TopicPartitionList) {
        let is_assigning = kind == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        if self.is_closing.load(Ordering::Relaxed) {
            let _ = answer(consumer, is_assigning, partitions);
        } else {
            *self.rebalance.lock() = Some((is_assigning, partitions.clone()));
        }
    }

    fn commit_callback(&self, result: KafkaResult<()>, _: &TopicPartitionList) {
        if let Some(code) =
            result.err().and_then(|error| error.rdkafka_error_code()).filter(|&code| code != Code::NoOffset)
        {
            self.reporter.error(
                KafkaError::ConsumerCommit(code),
                &format!("offsets were not committed, so some reviews may be read again: {code}"),
            );
        }
    }
}

fn answer(consumer: &BaseConsumer<Callbacks>, is_assigning: bool, partitions: &TopicPartitionList) -> KafkaResult<()> {
    match (matches!(consumer.rebalance_protocol(), RebalanceProtocol::Cooperative), is_assigning) {
        (true, true) => consumer.incremental_assign(partitions),
        (true, false) => consumer.incremental_unassign(partitions),
        (false, true) => consumer.assign(partitions),
        (false, false) => consumer.unassign(),
    }
}

fn partitions(list: &TopicPartitionList) -> impl Iterator<Item = Partition> {
    list.elements().into_iter().map(|element| (element.topic().to_owned(), element.partition()))
}

pub struct Source {
    consumer: Client<BaseConsumer<Callbacks>>,
    /// Whether it assigns, and its partitions. The library cannot close while it waits for the answer.
    unanswered: Option<(bool, TopicPartitionList)>,
    is_paused: bool,
    /// These stay paused while the others are read.
    held: BTreeSet<Partition>,
    /// The id under which the present partitions were assigned.
    member_id: Option<CString>,
    /// Only under KIP-848.
    settling: Option<Settling>,
}

impl Source {
    pub fn new(connection: &Connection, topics: &[String], notices: Sender<Notice>) -> Result<Self> {
        let config = connection.consumer();
        let mut consumer: Client<BaseConsumer<_>> = connection.open(&config, Callbacks::default())?;
        consumer.set_nonempty_callback(move || drop(notices.send(Notice::Readable)));
        consumer.subscribe(&topics.iter().map(String::as_str).collect::<Vec<_>>()).context("cannot subscribe")?;
        let group = config.get("group.id").filter(|_| config.get("group.protocol") == Some("consumer"));
        Ok(Self {
            consumer,
            unanswered: None,
            is_paused: false,
            held: BTreeSet::new(),
            member_id: None,
            settling: group.zip(topics.first()).map(|(group, topic)| Settling::new(group, topic)).transpose()?,
        })
    }

    pub fn expect_stale_requests(&mut self) {
        *self.consumer.context().session_ended.lock() = Some(Instant::now());
    }

    /// True once, when only a new consumer can be sure of its partitions.
    pub fn must_rejoin(&mut self) -> bool {
        let now = Instant::now();
        self.settling.is_some()
            && (self.consumer.context().may_have_missed_partitions(now) || self.is_stuck(now) == Some(true))
    }

    fn is_stuck(&mut self, now: Instant) -> Option<bool> {
        self.settling.as_ref().filter(|settling| settling.is_due(now))?;
        let (id, own) = (self.current_member_id()?, partitions(&self.consumer.assignment().ok()?).collect());
        let is_stuck = self.settling.as_mut()?.look(self.consumer.client(), (&id, &own), now);
        if is_stuck {
            tracing::warn!("the group's rebalance has stood still for {STUCK:?}, so this member joins anew");
        }
        Some(is_stuck)
    }

    /// Never waits. `None` does not prove that the queue is empty, since an event that the
    /// library handles itself gives the same answer.
    pub fn poll(&mut self) -> Result<Option<Polled>> {
        match self.consumer.poll(Duration::ZERO) {
            Some(Ok(message)) => return Ok(Some(Polled::Record(Record::new(&message)))),
            Some(Err(error)) => self.judge(error)?,
            None => {}
        }
        let Some((is_assigning, list)) = self.consumer.context().rebalance.lock().take() else {
            return Ok(None);
        };
        let partitions = partitions(&list).collect();
        self.unanswered = Some((is_assigning, list.clone()));
        if !is_assigning {
            let is_lost = self.consumer.assignment_lost();
            if is_lost && self.consumer.client().fatal_error().is_none() {
                self.expect_stale_requests();
            }
            return Ok(Some(Polled::Revoking { partitions, is_lost }));
        }
        if self.consumer.assignment()?.count() == 0 {
            self.member_id = self.current_member_id();
        }
        self.check_membership()?;
        self.answer().context("cannot take the assigned partitions")?;
        // A partition remembers a pause from an earlier assignment.
        self.apply_pause(&list, |_| true)?;
        Ok(Some(Polled::Assigned(partitions)))
    }

    /// The reporter has logged the error. Most mend themselves.
    fn judge(&self, error: KafkaError) -> Result<()> {
        // A first request to join that is sent again also counts as two members.
        let may_have_fenced_itself =
            self.member_id.is_none() || self.consumer.context().may_have_stale_requests(Instant::now());
        match (self.consumer.client().fatal_error(), error.rdkafka_error_code()) {
            (Some((Code::FencedInstanceId, _)), _) if !may_have_fenced_itself => {
                bail!(Permanent("another replica has taken this kafka.instance_id; each needs its own".to_owned()))
            }
            (Some((Code::FencedInstanceId, _)), _) => bail!(Fenced),
            (Some((Code::UnreleasedInstanceId, _)), _) => {
                bail!(PlaceTaken)
            }
            (Some((code, reason)), _) => bail!("the consumer has failed: {code}: {reason}"),
            (None, Some(Code::GroupAuthorizationFailed)) => {
                bail!(Permanent("this account is not authorised to use kafka.group".to_owned()))
            }
            // librdkafka steps over a batch that it cannot read, and its reviews would be lost.
            (None, Some(Code::BadCompression | Code::BadMessage | Code::NotImplemented)) => {
                bail!("a batch of the input cannot be read: {error}")
            }
            _ => Ok(()),
        }
    }

    pub fn give_up(&mut self) -> Result<()> {
        self.answer().context("cannot give up the revoked partitions")
    }

    fn answer(&mut self) -> KafkaResult<()> {
        self.unanswered.take().map_or(Ok(()), |(is_assigning, list)| answer(&self.consumer, is_assigning, &list))
    }

    /// Where the group stopped reading, if it has read and the broker says so in time.
    pub fn committed(&self, partition: &Partition) -> Option<i64> {
        let mut list = TopicPartitionList::new();
        list.add_partition(&partition.0, partition.1);
        lag::offsets(&self.consumer.committed_offsets(list, Duration::from_secs(1)).ok()?).remove(partition)
    }

    /// The offset after the last that was read, which may be a transaction's marker.
    pub fn positions(&self) -> Result<TopicPartitionList> {
        Ok(self.consumer.position()?)
    }

    pub fn is_paused(&self) -> bool {
        self.is_paused
    }

    pub fn set_paused(&mut self, is_paused: bool) -> Result<()> {
        if std::mem::replace(&mut self.is_paused, is_paused) == is_paused {
            return Ok(());
        }
        self.apply_pause(&self.consumer.assignment()?, |_| true)
    }

    pub fn held(&self) -> &BTreeSet<Partition> {
        &self.held
    }

    pub fn set_held(&mut self, held: BTreeSet<Partition>) -> Result<()> {
        let changed = &held ^ &self.held;
        if changed.is_empty() {
            return Ok(());
        }
        self.held = held;
        self.apply_pause(&self.consumer.assignment()?, |partition| changed.contains(partition))
    }

    fn apply_pause(&self, list: &TopicPartitionList, applies: impl Fn(&Partition) -> bool) -> Result<()> {
        let (mut paused, mut resumed) = (TopicPartitionList::new(), TopicPartitionList::new());
        for partition in partitions(list).filter(applies) {
            let side = if self.is_paused || self.held.contains(&partition) { &mut paused } else { &mut resumed };
            side.add_partition(&partition.0, partition.1);
        }
        self.consumer.pause(&paused).and_then(|()| self.consumer.resume(&resumed)).context("cannot pause or resume")
    }

    /// The library commits stored offsets on a timer, on a revocation and on closing.
    pub fn store(&self, offsets: &[(Partition, i64)]) -> Result<()> {
        if let Err(error) = self.consumer.store_offsets(&offset_list(offsets)?) {
            tracing::warn!("offsets were not stored, so some reviews may be read again: {error}");
        }
        Ok(())
    }

    /// Lets the broker refuse a transaction's offsets from a member that has lost its place.
    pub fn group_metadata(&self) -> Result<ConsumerGroupMetadata> {
        let metadata = self.consumer.group_metadata().context("the consumer is in no group")?;
        self.check_membership()?;
        Ok(metadata)
    }

    /// A static member that is evicted during a rebalance rejoins under a new id, and is never
    /// told that another member had its partitions meanwhile.
    fn check_membership(&self) -> Result<()> {
        ensure!(self.current_member_id() == self.member_id, "this replica was evicted from its group");
        Ok(())
    }

    fn current_member_id(&self) -> Option<CString> {
        let client = self.consumer.client().native_ptr();
        // SAFETY: the client is alive, and it returns null or a string that is ours to free.
        unsafe {
            let id = rd_kafka_memberid(client);
            let copy = (!id.is_null()).then(|| CStr::from_ptr(id).to_owned());
            rd_kafka_mem_free(client, id.cast());
            copy
        }
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        self.consumer.context().is_closing.store(true, Ordering::Relaxed);
        let noted = self.consumer.context().rebalance.lock().take();
        self.unanswered = self.unanswered.take().or(noted);
        let _ = self.answer();
    }
}

pub fn offset_list(offsets: &[(Partition, i64)]) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for ((topic, partition), offset) in offsets {
        list.add_partition_offset(topic, *partition, Offset::Offset(*offset))?;
    }
    Ok(list)
}

#[cfg(test)]
mod tests {
    use rdkafka::mocking::MockCluster;

    use super::*;
    use crate::settings::StreamSettings;

    #[test]
    fn a_run_of_timeouts_at_the_coordinator_calls_for_one_rejoining_after_it() {
        let callbacks = Callbacks::default();
        let is_due = |seconds| callbacks.may_have_missed_partitions(Instant::now() + Duration::from_secs(seconds));
        callbacks.log(RDKafkaLogLevel::Warning, "REQTMOUT", "[thrd:kafka:9092/1]: Timed out 1 in-flight");
        assert!(!is_due(60));
        callbacks.log(RDKafkaLogLevel::Warning, "REQTMOUT", "[thrd:GroupCoordinator]: Timed out 1 in-flight");
        assert_eq!([0, 60, 60].map(is_due), [false, true, false]);
    }

    #[test]
    fn a_fencing_may_be_the_members_own_doing_only_for_a_while_after_its_session_timed_out() {
        let callbacks = Callbacks::default();
        let is_expected = |seconds| callbacks.may_have_stale_requests(Instant::now() + Duration::from_secs(seconds));
        assert!(!is_expected(0));
        callbacks.log(RDKafkaLogLevel::Warning, "SESSTMOUT", "[thrd:main]: Consumer group session timed out");
        assert_eq!([0, 600].map(is_expected), [true, false]);
    }

    #[test]
    fn an_assignment_that_an_eviction_left_unanswered_does_not_keep_it_from_closing() {
        let (cluster, mut settings) = (MockCluster::new(1).unwrap(), StreamSettings::default());
        cluster.create_topic("reviews", 1, 1).unwrap();
        settings.kafka.brokers = vec![cluster.bootstrap_servers()];
        let notices = crossbeam_channel::unbounded().0;
        let mut source = Source::new(&Connection::new(&settings).unwrap(), &settings.input.topics, notices).unwrap();
        // This is how `poll` leaves it, when it finds that the member's id has changed.
        while source.unanswered.is_none() {
            source.consumer.poll(Duration::from_millis(50));
            source.unanswered = source.consumer.context().rebalance.lock().take();
        }
        let (closed, is_closed) = crossbeam_channel::bounded::<()>(0);
        std::thread::spawn(move || drop((source, closed)));
        assert!(is_closed.recv_timeout(Duration::from_secs(120)).unwrap_err().is_disconnected());
    }
}
