//! Three brokers that each hold every partition, and that clients and each other reach through links.

use super::link::Link;
use super::side_by_side;
use crate::support::{Broker, free_port};

pub struct Cluster {
    pub address: String,
    pub brokers: Vec<Broker>,
    pub links: Vec<Link>,
}

impl Cluster {
    pub fn start() -> Self {
        let nodes = [1, 2, 3].map(|id| (id, [free_port(), free_port()], free_port()));
        let voters = nodes.map(|(id, [_, controller], _)| format!("{id}@127.0.0.1:{controller}")).join(",");
        let links = nodes.map(|(_, [port, _], advertised)| Link::new(advertised, port)).into();
        // The timeouts are short, so that the suite spends its time on faults and not on waiting.
        let brokers = side_by_side(nodes, |(id, ports, advertised)| {
            Broker::on(ports, "", |_| {
                format!(
                    "node.id={id}
                    controller.quorum.voters={voters}
                    advertised.listeners=PLAINTEXT://127.0.0.1:{advertised}
                    default.replication.factor=3
                    min.insync.replicas=2
                    offsets.topic.replication.factor=3
                    offsets.topic.num.partitions=3
                    transaction.state.log.replication.factor=3
                    transaction.state.log.min.isr=2
                    transaction.state.log.num.partitions=3
                    broker.heartbeat.interval.ms=500
                    broker.session.timeout.ms=4000
                    replica.lag.time.max.ms=6000
                    leader.imbalance.check.interval.seconds=10
                    "
                )
            })
        });
        Self { address: nodes.map(|(.., advertised)| format!("127.0.0.1:{advertised}")).join(","), brokers, links }
    }

    /// `start`, `stop` or `kill`, for all at once.
    pub fn control(&self, action: &str) {
        side_by_side(&self.brokers, |broker| broker.control(action));
    }
}
