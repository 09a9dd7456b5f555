//! Notices a KIP-848 rebalance that never ends. Each of its steps is told once, so one that is lost
//! as the coordinator moves leaves a partition with no reader, while every member seems well.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, CString, NulError};
use std::time::{Duration, Instant};
use std::{ptr, slice};

use rdkafka::client::Client;
use rdkafka::{ClientContext, bindings as c};

use crate::ledger::Partition;

const INTERVAL: Duration = Duration::from_secs(5);
/// Longer than Kafka lets a session be by default, for which a dead member rightly holds up a rebalance.
pub const STUCK: Duration = Duration::from_secs(90);
const ANSWER_MS: u16 = 300;

type Partitions = BTreeSet<Partition>;

#[derive(Clone, Debug, PartialEq)]
struct Member {
    has: Partitions,
    is_to_have: Partitions,
}

/// By member id.
type Group = BTreeMap<CString, Member>;

#[derive(Default)]
pub struct Settling {
    group: CString,
    /// Any topic, by which to ask for the list of brokers.
    topic: String,
    /// The broker to ask. Each is tried in turn until one answers as the coordinator.
    broker: Option<i32>,
    has_answered: bool,
    asked: Option<Instant>,
    unsettled: Option<(Group, Instant)>,
}

impl Settling {
    pub fn new(group: &str, topic: &str) -> Result<Self, NulError> {
        Ok(Self { group: CString::new(group)?, topic: topic.to_owned(), ..Self::default() })
    }

    pub fn is_due(&self, now: Instant) -> bool {
        self.asked.is_none_or(|asked| now - asked >= INTERVAL)
    }

    /// Waits a moment for the broker, and says whether the group is stuck.
    pub fn look<C: ClientContext>(&mut self, client: &Client<C>, own: (&CStr, &Partitions), now: Instant) -> bool {
        self.asked = Some(now);
        if !self.has_answered {
            let metadata = client.fetch_metadata(Some(&self.topic), Duration::from_millis(ANSWER_MS.into()));
            let ids = BTreeSet::from_iter(metadata.iter().flat_map(|it| it.brokers()).map(|broker| broker.id()));
            self.broker = ids.iter().find(|&&id| Some(id) > self.broker).or(ids.first()).copied();
        }
        let group = self.broker.and_then(|broker| describe(client, &self.group, broker));
        self.has_answered = group.is_some();
        // An empty group is settled, so time without an answer does not count.
        self.is_stuck(group.unwrap_or_default(), own, now)
    }

    /// `own` is this member's id, and what it reads.
    fn is_stuck(&mut self, group: Group, (id, own): (&CStr, &Partitions), now: Instant) -> bool {
        let is_settled = group.values().all(|member| member.has == member.is_to_have)
            && group.get(id).is_none_or(|member| member.has.is_subset(own));
        let since = self.unsettled.take().filter(|(before, _)| *before == group).map_or(now, |(_, since)| since);
        self.unsettled = (!is_settled).then_some((group, since));
        !is_settled && now - since >= STUCK
    }
}

/// The broker is named because librdkafka 2.16's own search for the coordinator outlives a request
/// that times out, and then uses freed memory.
fn describe<C: ClientContext>(client: &Client<C>, name: &CStr, broker: i32) -> Option<Group> {
    let client = client.native_ptr();
    // SAFETY: the client is alive. The request copies its arguments, and all that is read from the
    // event is copied before it is destroyed. The queue's last reference takes a late answer with it.
    unsafe {
        let queue = c::rd_kafka_queue_new(client);
        let options =
            c::rd_kafka_AdminOptions_new(client, c::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBECONSUMERGROUPS);
        let mut unread = [0; 64];
        c::rd_kafka_AdminOptions_set_request_timeout(options, ANSWER_MS.into(), unread.as_mut_ptr(), unread.len());
        c::rd_kafka_AdminOptions_set_broker(options, broker, unread.as_mut_ptr(), unread.len());
        c::rd_kafka_DescribeConsumerGroups(client, [name.as_ptr()].as_mut_ptr(), 1, options, queue);
        let event = c::rd_kafka_queue_poll(queue, 4 * i32::from(ANSWER_MS));
        let group = (!event.is_null()).then(|| members(event)).flatten();
        c::rd_kafka_event_destroy(event);
        c::rd_kafka_AdminOptions_destroy(options);
        c::rd_kafka_queue_destroy(queue);
        group
    }
}

unsafe fn members(event: *mut c::rd_kafka_event_t) -> Option<Group> {
    // SAFETY: the event is alive, and owns all that these calls return.
    unsafe {
        let (result, mut count) = (c::rd_kafka_event_DescribeConsumerGroups_result(event), 0);
        if result.is_null() || c::rd_kafka_event_error(event) != c::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR {
            return None;
        }
        let groups = c::rd_kafka_DescribeConsumerGroups_result_groups(result, &raw mut count);
        let group = if count == 1 { *groups } else { ptr::null() };
        if group.is_null() || !c::rd_kafka_ConsumerGroupDescription_error(group).is_null() {
            return None;
        }
        let member = |index| {
            let member = c::rd_kafka_ConsumerGroupDescription_member(group, index);
            let id = c::rd_kafka_MemberDescription_consumer_id(member).as_ref().map(|id| CStr::from_ptr(id))?;
            let has = partitions(c::rd_kafka_MemberDescription_assignment(member))?;
            Some((
                id.to_owned(),
                Member { has, is_to_have: partitions(c::rd_kafka_MemberDescription_target_assignment(member))? },
            ))
        };
        (0..c::rd_kafka_ConsumerGroupDescription_member_count(group)).map(member).collect()
    }
}

unsafe fn partitions(assignment: *const c::rd_kafka_MemberAssignment_t) -> Option<Partitions> {
    // SAFETY: a list has `cnt` elements, each with a topic's name.
    unsafe {
        let list = c::rd_kafka_MemberAssignment_partitions(assignment.as_ref()?).as_ref()?;
        let elements = if list.cnt > 0 { slice::from_raw_parts(list.elems, list.cnt as usize) } else { &[] };
        Some(
            elements.iter().map(|it| (CStr::from_ptr(it.topic).to_string_lossy().into_owned(), it.partition)).collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(numbers: &[i32]) -> Partitions {
        numbers.iter().map(|&number| ("reviews".to_owned(), number)).collect()
    }

    /// Whether it is stuck at each look, a minute apart. This member reads partition 0.
    fn looks<const N: usize>(members: [(&CStr, &[i32], &[i32]); N]) -> [bool; N] {
        let (mut settling, mut now) = (Settling::default(), Instant::now());
        members.map(|(id, has, is_to_have)| {
            now += Duration::from_secs(60);
            let group = Group::from([(id.to_owned(), Member { has: set(has), is_to_have: set(is_to_have) })]);
            settling.is_stuck(group, (c"own", &set(&[0])), now)
        })
    }

    #[test]
    fn a_group_is_stuck_once_it_has_stood_unsettled_for_long() {
        let (settled, unheard) = ((c"own", &[0][..], &[0][..]), (c"own", &[0, 1][..], &[0, 1][..]));
        let (waiting, further) = ((c"other", &[][..], &[1, 2][..]), (c"other", &[1][..], &[1, 2][..]));
        assert_eq!(looks([settled; 3]), [false; 3]);
        assert_eq!([looks([unheard; 3]), looks([waiting; 3])], [[false, false, true]; 2]);
        assert_eq!(looks([waiting, waiting, further, further]), [false; 4]);
        assert_eq!(looks([waiting, settled, waiting, waiting]), [false; 4]);
    }
}
