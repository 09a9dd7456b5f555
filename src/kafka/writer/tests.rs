//! The writer and a ledger, against a broker that fails at random.

use super::*;

const RECORDS: i64 = 60;
const INTERVAL: Duration = Duration::from_millis(100);

/// A record's offset, and which of its writes.
type Write = (i64, usize);

struct Item {
    offset: i64,
    is_dead_letter: bool,
}

#[derive(Default)]
struct Broker {
    random: fastrand::Rng,
    /// Of a request, in per cent.
    failure_rate: u8,
    /// It refuses these records' events, and whatever shares a request with them.
    refused: Vec<i64>,
    in_flight: Vec<(Ticket, Write, bool)>,
    transaction: Option<Vec<Write>>,
    is_transactional: bool,
    visible: Vec<Write>,
    committed: i64,
    dead_letters: Vec<i64>,
}

fn writes(offset: i64, is_dead_letter: bool) -> usize {
    if is_dead_letter { 1 } else { offset as usize % 3 }
}

impl Outlet for Broker {
    type Item = Item;

    fn prepare(&mut self, item: &mut Item, _: bool) -> Result<usize> {
        Ok(writes(item.offset, item.is_dead_letter))
    }

    fn send(&mut self, ticket: Ticket, item: &Item, index: usize) -> Result<Sent> {
        assert_eq!(self.transaction.is_some(), self.is_transactional, "a write belongs to a transaction");
        if self.random.u8(..10) == 0 {
            return Ok(Sent::QueueFull);
        }
        self.in_flight.push((
            ticket,
            (item.offset, index),
            !item.is_dead_letter && self.refused.contains(&item.offset),
        ));
        Ok(Sent::Queued)
    }

    fn replace_refused(&mut self, item: &mut Item, _: Code, _: &str) -> Result<()> {
        item.is_dead_letter = true;
        Ok(())
    }

    fn check(&self) -> Result<()> {
        Ok(())
    }

    fn reopen(&mut self) -> Result<()> {
        assert!(self.in_flight.is_empty());
        Ok(())
    }

    fn begin(&mut self) -> Result<()> {
        assert!(self.in_flight.is_empty() && self.transaction.replace(Vec::new()).is_none());
        Ok(())
    }

    fn commit(&mut self, offsets: &[(Partition, i64)]) -> Result<Result<(), String>> {
        assert!(self.in_flight.is_empty(), "a commit waits for every report");
        if self.random.u8(..100) < self.failure_rate {
            return Ok(Err("the coordinator has moved".to_owned()));
        }
        self.visible.extend(self.transaction.take().unwrap());
        self.store(offsets).map(Ok)
    }

    fn abort(&mut self) -> Result<()> {
        self.transaction.take().unwrap();
        Ok(())
    }

    fn store(&mut self, offsets: &[(Partition, i64)]) -> Result<()> {
        self.committed = offsets[0].1;
        Ok(())
    }

    fn delivered(&mut self, items: Vec<Item>) {
        for Item { offset, is_dead_letter } in items {
            assert!((0..writes(offset, is_dead_letter)).all(|index| self.visible.contains(&(offset, index))));
            self.dead_letters.extend(is_dead_letter.then_some(offset));
        }
    }
}

impl Broker {
    /// What is in flight goes as two requests, and the second fails if the first does.
    fn answer(&mut self, writer: &mut Writer, ledger: &mut Ledger<Item>) {
        let second = self.in_flight.split_off(self.random.usize(..=self.in_flight.len()));
        let first = std::mem::take(&mut self.in_flight);
        let failed = self.request(first, None, writer, ledger);
        self.request(second, failed.map(|_| ErrorCode::PurgeQueue), writer, ledger);
    }

    fn request(
        &mut self,
        writes: Vec<(Ticket, Write, bool)>,
        earlier: Option<ErrorCode>,
        writer: &mut Writer,
        ledger: &mut Ledger<Item>,
    ) -> Option<ErrorCode> {
        let error = earlier.or(match writes.iter().any(|&(.., is_refused)| is_refused) {
            true => Some(ErrorCode::InvalidRecord),
            false => (self.random.u8(..100) < self.failure_rate).then_some(ErrorCode::NotEnoughReplicas),
        });
        for (ticket, write, _) in writes {
            let log = if self.is_transactional { self.transaction.as_mut() } else { Some(&mut self.visible) };
            log.into_iter().filter(|_| error.is_none()).for_each(|log| log.push(write));
            writer.report(ledger, (ticket, write.1), error);
        }
        error
    }

    /// Now and then the partition is lost and comes back, to be read from the committed offset.
    fn serve(mut self) -> Result<Self> {
        let (partition, mut now, mut ledger) = (("reviews".to_owned(), 0), Instant::now(), Ledger::new());
        let (mut writer, mut next) = (Writer::new(self.is_transactional.then_some(INTERVAL), now), 0);
        ledger.assign(partition.clone());
        for _ in 0..100_000 {
            match self.random.u8(..100) {
                0..40 if next < RECORDS => {
                    let ticket = ledger.receive(&partition, next, 1).unwrap();
                    ledger.complete(ticket, Item { offset: next, is_dead_letter: false });
                    next += 1;
                }
                40..70 => self.answer(&mut writer, &mut ledger),
                70 if self.failure_rate > 0 && next < RECORDS => {
                    writer.fence(&mut ledger, &mut self)?;
                    ledger.assign(partition.clone());
                    next = self.committed;
                }
                _ => now += Duration::from_millis(self.random.u64(..80)),
            }
            writer.advance(&mut ledger, &mut self, now, false)?;
            if self.committed == RECORDS {
                return Ok(self);
            }
        }
        panic!("the writer is stuck at offset {}", self.committed)
    }
}

#[test]
fn every_record_is_written_whatever_fails_and_in_a_transaction_once_and_in_order() {
    for seed in 0..400 {
        let (random, is_transactional, refused) = (fastrand::Rng::with_seed(seed), seed % 2 == 0, vec![7, 8, 41]);
        let broker = Broker { random, is_transactional, refused, failure_rate: 10, ..Broker::default() };
        let Broker { mut visible, dead_letters, refused, .. } = broker.serve().unwrap();
        assert_eq!(dead_letters, refused, "seed {seed}");
        if !is_transactional {
            visible.sort_unstable();
            visible.dedup();
        }
        let all = (0..RECORDS)
            .flat_map(|offset| (0..writes(offset, refused.contains(&offset))).map(move |index| (offset, index)));
        assert_eq!(visible, all.collect::<Vec<_>>(), "seed {seed}");
    }
}

#[test]
fn a_refusal_repeats_and_reorders_nothing_even_without_a_transaction() {
    for seed in 0..200 {
        let broker = Broker { random: fastrand::Rng::with_seed(seed), refused: vec![7, 8, 41], ..Broker::default() };
        let Broker { visible, dead_letters, refused, .. } = broker.serve().unwrap();
        assert!(dead_letters == refused && visible.is_sorted_by(|earlier, later| earlier < later), "seed {seed}");
    }
}

#[test]
fn it_gives_up_on_a_broker_that_takes_nothing() {
    let broker =
        Broker { random: fastrand::Rng::with_seed(1), failure_rate: 100, is_transactional: true, ..Broker::default() };
    assert!(broker.serve().err().unwrap().to_string().contains("writing keeps failing"));
}

#[test]
fn a_transaction_stays_open_for_its_interval_unless_the_writer_is_winding_up() {
    for (waited, is_winding_up, committed) in [(INTERVAL / 2, false, 0), (INTERVAL, false, 1), (INTERVAL / 2, true, 1)]
    {
        let (partition, now, mut ledger) = (("reviews".to_owned(), 0), Instant::now(), Ledger::new());
        let (mut writer, mut broker) =
            (Writer::new(Some(INTERVAL), now), Broker { is_transactional: true, ..Broker::default() });
        ledger.assign(partition.clone());
        let ticket = ledger.receive(&partition, 0, 1).unwrap();
        ledger.complete(ticket, Item { offset: 0, is_dead_letter: false });
        writer.advance(&mut ledger, &mut broker, now, false).unwrap();
        writer.advance(&mut ledger, &mut broker, now + waited, is_winding_up).unwrap();
        assert_eq!((broker.committed, writer.is_idle()), (committed, committed == 1));
    }
}
