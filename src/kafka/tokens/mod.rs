//! Bearer tokens for SASL/OAUTHBEARER. One thread keeps every client's token fresh, since
//! librdkafka asks for a new one only when it is polled, and some clients never are.

mod issuer;
mod msk;
mod oidc;

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_char};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use aspectd_system::{Secret, UsageError, threads};
use jiff::Timestamp;
use parking_lot::Mutex;
use rdkafka::bindings::rd_kafka_oauthbearer_set_token;
use rdkafka::types::{RDKafka, RDKafkaRespErr};

use crate::failure::Permanent;
use issuer::{Issuer, Properties, Token};

const TICK: Duration = Duration::from_millis(250);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);
const MECHANISM: &str = "OAUTHBEARER";

/// A client's address, which librdkafka lets any thread use.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Handle(*mut RDKafka);

// SAFETY: librdkafka's functions are thread-safe.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

#[derive(Default)]
struct Holders {
    token: Option<Token>,
    clients: BTreeSet<Handle>,
}

pub struct Tokens {
    issuer: Box<dyn Issuer>,
    /// Names and values in turn.
    extensions: Vec<CString>,
    /// Locked while the issuer is asked, so that one request serves all who wait.
    due: Mutex<Option<Timestamp>>,
    holders: Mutex<Holders>,
}

pub struct Subscription(Arc<Tokens>, Handle);

impl Drop for Subscription {
    fn drop(&mut self) {
        self.0.holders.lock().clients.remove(&self.1);
    }
}

impl Tokens {
    /// Takes out the properties that it serves, and adds those that its issuer implies.
    pub fn from_properties(properties: &mut Properties, msk_region: Option<&str>) -> Result<Option<Arc<Self>>> {
        let is =
            |name, wanted: &str| properties.get(name).is_some_and(|value| value.expose().eq_ignore_ascii_case(wanted));
        let wants_tokens = (is("sasl.mechanism", MECHANISM) || is("sasl.mechanisms", MECHANISM))
            && !is("enable.sasl.oauthbearer.unsecure.jwt", "true");
        let issuer: Box<dyn Issuer> = match (msk_region, oidc::Provider::from_properties(properties)?) {
            (Some(_), Some(_)) => {
                bail!(UsageError("kafka.msk_iam_region does not go with the properties of OIDC".into()))
            }
            (Some(region), None) => Box::new(msk::Signer::new(region)?),
            (None, Some(provider)) => Box::new(provider),
            (None, None) if wants_tokens => bail!(UsageError(format!(
                "{MECHANISM} needs tokens: set kafka.msk_iam_region, or the Kafka property sasl.oauthbearer.token.endpoint.url"
            ))),
            (None, None) => return Ok(None),
        };
        for (name, value) in [("security.protocol", "SASL_SSL"), ("sasl.mechanism", MECHANISM)] {
            properties.entry(name.to_owned()).or_insert_with(|| Secret::new(value));
        }
        let pairs = properties.remove("sasl.oauthbearer.extensions");
        let is_pair = |pair: &str| {
            let is_name =
                |name: &str| !name.is_empty() && name != "auth" && name.chars().all(|it| it.is_ascii_alphabetic());
            pair.trim().split_once('=').is_some_and(|(name, value)| is_name(name) && value.is_ascii())
        };
        let advice = "sasl.oauthbearer.extensions must be name=value pairs with commas between, and names of letters";
        ensure!(pairs.iter().all(|pairs| pairs.expose().split(',').all(is_pair)), UsageError(advice.to_owned()));
        let words = pairs.iter().flat_map(|pairs| pairs.expose().split(',')).flat_map(|pair| pair.splitn(2, '='));
        let extensions = words.map(|word| CString::new(word.trim())).collect::<Result<_, _>>()?;
        let tokens = Arc::new(Self { issuer, extensions, due: Mutex::default(), holders: Mutex::default() });
        let watched = Arc::downgrade(&tokens);
        threads::spawn("tokens", move || {
            while let Some(tokens) = watched.upgrade() {
                let is_in_use = tokens.holders.lock().token.is_some();
                let failure = is_in_use.then(|| tokens.renew().err()).flatten();
                drop(tokens);
                failure.iter().for_each(|error| tracing::warn!("the Kafka token was not renewed: {error:#}"));
                std::thread::sleep(if failure.is_some() { PAUSE_AFTER_FAILURE } else { TICK });
            }
        })?;
        Ok(Some(tokens))
    }

    pub fn advice(&self) -> &'static str {
        self.issuer.advice()
    }

    /// Only the first token is waited for. Later ones are the thread's concern, however the issuer fails.
    pub fn log_in(&self) -> Result<()> {
        let has_token = self.holders.lock().token.is_some();
        if has_token { Ok(()) } else { self.renew() }
    }

    /// Does nothing in the first half of a token's life, which leaves the second for an issuer's outage.
    fn renew(&self) -> Result<()> {
        let (mut due, now) = (self.due.lock(), Timestamp::now());
        if due.is_some_and(|due| now < due) {
            return Ok(());
        }
        let token = self.issuer.issue(now)?;
        // The library would quote it.
        ensure!(
            token.value.expose().bytes().all(|byte| byte.is_ascii_graphic()),
            "the issuer's token is not one word of ASCII"
        );
        *due = Some(now + now.duration_until(token.expires) / 2);
        let mut holders = self.holders.lock();
        holders.token = Some(token);
        holders.clients.iter().try_for_each(|&client| self.hand(client, &holders))
    }

    /// # Safety
    /// The client must outlive the subscription.
    pub unsafe fn subscribe(self: &Arc<Self>, client: *mut RDKafka) -> Subscription {
        let mut holders = self.holders.lock();
        holders.clients.insert(Handle(client));
        if let Err(error) = self.hand(Handle(client), &holders) {
            tracing::warn!("{error:#}");
        }
        Subscription(self.clone(), Handle(client))
    }

    fn hand(&self, client: Handle, holders: &Holders) -> Result<()> {
        let Some(token) = &holders.token else { return Ok(()) };
        let (value, mut cause) = (CString::new(token.value.expose())?, [0 as c_char; 256]);
        let mut extensions: Vec<_> = self.extensions.iter().map(|word| word.as_ptr()).collect();
        // SAFETY: a client is alive while it is among the holders, which are locked. librdkafka
        // copies the strings, and ends the cause with a zero.
        unsafe {
            let code = rd_kafka_oauthbearer_set_token(
                client.0,
                value.as_ptr(),
                token.expires.as_millisecond(),
                c"aspectd".as_ptr(),
                extensions.as_mut_ptr(),
                extensions.len(),
                cause.as_mut_ptr(),
                cause.len(),
            );
            if code != RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR {
                let cause = CStr::from_ptr(cause.as_ptr()).to_string_lossy();
                bail!(Permanent(format!("the Kafka token cannot be used: {cause}")));
            }
        }
        Ok(())
    }
}
