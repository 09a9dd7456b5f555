//! The versions and their log.
//!
//! Every change is one new entry, created only if its number is free. So a crash changes all or
//! nothing, and of two writers one has to start again from what the other wrote.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use aspectd_core::checksum;
use aspectd_inference::{Builtin, Bundle, ModelSettings, bundle};
use aspectd_system::{UsageError, random_id};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::catalogue::{Catalogue, Version};
use crate::store::{self, Store};

const FORMAT: &str = "aspectd.registry/1";
const REPORT: &str = "report.json";
const MAX_ATTEMPTS: usize = 50;
/// Files that no entry names may be an upload in progress until they are this old.
const ORPHAN_SECONDS: i64 = 24 * 3600;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    format: String,
    /// Makes the entry unlike any other writer's.
    id: String,
    pub at: String,
    #[serde(flatten)]
    pub author: Author,
    pub action: Action,
    /// What was published, made live or pruned.
    pub versions: Vec<String>,
    /// As it is after this change.
    pub catalogue: Catalogue,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Author {
    pub by: String,
    pub why: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Publish,
    Promote,
    Rollback,
    Prune,
}

#[derive(Clone)]
pub struct Registry {
    pub(crate) store: Arc<Store>,
    /// What is live before the first promotion.
    builtin: Builtin,
}

/// The model that the settings name: a folder, else the registry's live one, else the bundled one.
pub fn chosen_bundle(settings: &ModelSettings) -> Result<Bundle> {
    let Some(registry) = Registry::followed(settings)? else { return Bundle::named_by(settings) };
    let catalogue = registry.catalogue()?;
    registry.bundle(&catalogue, catalogue.live())
}

impl Registry {
    pub fn open(settings: &ModelSettings) -> Result<Self> {
        let missing = "there is no registry; set model.registry to a folder or an object store's URL";
        let location = settings.registry.as_ref().ok_or(UsageError(missing.to_owned()))?;
        let name = &settings.name;
        ensure!(is_plain(name), UsageError(format!("the model's name {name:?} {PLAIN}")));
        Ok(Self {
            store: Arc::new(Store::open(location, &settings.registry_options, name)?),
            builtin: settings.builtin,
        })
    }

    /// The registry whose live version is to serve, if there is one and no folder overrides it.
    pub fn followed(settings: &ModelSettings) -> Result<Option<Self>> {
        (settings.registry.is_some() && settings.path.is_none()).then(|| Self::open(settings)).transpose()
    }

    pub fn catalogue(&self) -> Result<Catalogue> {
        self.latest().map(|(_, catalogue)| catalogue)
    }

    /// The oldest first.
    pub fn history(&self) -> Result<Vec<Entry>> {
        self.entry_numbers()?.into_iter().map(|number| self.entry(number)).collect()
    }

    /// Its files are downloaded as they are read. With no version, this is the bundled model.
    pub fn bundle(&self, catalogue: &Catalogue, version: Option<&str>) -> Result<Bundle> {
        let Some(version) = version else { return Bundle::builtin(self.builtin) };
        let (store, stored) = (self.store.clone(), catalogue.find(version)?.clone());
        let read = move |name: &str| {
            let bytes = store.get(&stored.file(name))?.with_context(|| format!("{name} is not in the registry"))?;
            let is_whole = name != bundle::MANIFEST || checksum(&bytes) == stored.manifest_sha256;
            ensure!(is_whole, "its manifest has changed since it was published");
            Ok(bytes.into())
        };
        Bundle::from_reader(format!("version {version} in the registry"), Box::new(read))
    }

    pub fn report(&self, version: &Version) -> Result<Option<Value>> {
        Ok(self.store.get(&version.file(REPORT))?.map(|json| serde_json::from_slice(&json)).transpose()?)
    }

    /// Fails as publishing would, as in a folder that has no hard links.
    pub fn try_writing(&self) -> Result<()> {
        let name = format!("claims/trial-{}", random_id());
        let advice = "nothing can be published; a folder needs hard links, so on Azure use an az:// URL";
        self.store.create(&name, Vec::new()).context(advice)?;
        Ok(self.store.delete(&name)?)
    }

    /// `gate` is the retraining gate's verdict and report.
    pub fn publish(&self, bundle: &Bundle, gate: Option<(bool, Vec<u8>)>, author: &Author) -> Result<()> {
        let (name, manifest) = (&bundle.manifest.version, bundle.manifest_bytes()?);
        ensure!(is_plain(name), "the bundle's version {name:?} {PLAIN}");
        bundle.verify()?;
        let version = Version {
            version: name.clone(),
            folder: format!("{name}-{}", &random_id()[..8]),
            manifest_sha256: checksum(&manifest),
            published_at: now(),
            passed_gate: gate.as_ref().map(|(has_passed, _)| *has_passed),
        };
        let catalogue = self.catalogue()?;
        if catalogue.holds(name, &version.manifest_sha256)? {
            // The checksums are the same, so this mends a damaged copy and changes no sound one.
            let is_sound = self.bundle(&catalogue, Some(name)).and_then(|stored| stored.verify()).is_ok();
            return if is_sound { Ok(()) } else { self.upload(bundle, catalogue.find(name)?) };
        }
        self.upload(bundle, &version)?;
        gate.map(|(_, report)| self.store.put(&version.file(REPORT), report)).transpose()?;
        self.change(Action::Publish, author, |catalogue| catalogue.publish(&version).map(|()| vec![name.clone()]))?;
        Ok(())
    }

    fn upload(&self, bundle: &Bundle, version: &Version) -> Result<()> {
        for file in bundle.manifest.kind.files() {
            self.store.put(&version.file(file), bundle.read(file)?.into_owned())?;
        }
        Ok(self.store.put(&version.file(bundle::MANIFEST), bundle.manifest_bytes()?.into_owned())?)
    }

    /// `condition` sees the catalogue that the promotion would replace.
    pub fn promote(&self, version: &str, author: &Author, condition: impl Fn(&Catalogue) -> Result<()>) -> Result<()> {
        let promote = |catalogue: &mut Catalogue| {
            condition(catalogue)?;
            catalogue.promote(version).map(|()| vec![version.to_owned()])
        };
        self.change(Action::Promote, author, promote).map(drop)
    }

    /// Gives the version that is then live.
    pub fn roll_back(&self, author: &Author) -> Result<Option<String>> {
        let roll_back = |catalogue: &mut Catalogue| {
            catalogue.roll_back()?;
            Ok(catalogue.live().map(str::to_owned).into_iter().collect())
        };
        Ok(self.change(Action::Rollback, author, roll_back)?.pop())
    }

    /// Also deletes what crashed uploads and prunes left behind.
    pub fn prune(&self, keep: usize, is_spared: impl Fn(&Version) -> bool, author: &Author) -> Result<Vec<String>> {
        let mut pruned = Vec::new();
        let names = self.change(Action::Prune, author, |catalogue| {
            pruned = catalogue.prune(keep, &is_spared);
            Ok(pruned.iter().map(|version| version.version.clone()).collect())
        })?;
        let (objects, kept) = (self.store.list("versions")?, self.catalogue()?.versions);
        for object in objects {
            let is_among = |versions: &[Version]| {
                versions.iter().any(|version| object.name.split('/').next() == Some(&version.folder))
            };
            let is_old = Timestamp::now().as_second() - object.modified > ORPHAN_SECONDS;
            if is_among(&pruned) || (is_old && !is_among(&kept)) {
                self.store.delete(&format!("versions/{}", object.name))?;
            }
        }
        Ok(names)
    }

    fn change(
        &self,
        action: Action,
        author: &Author,
        mut apply: impl FnMut(&mut Catalogue) -> Result<Vec<String>>,
    ) -> Result<Vec<String>> {
        for _ in 0..MAX_ATTEMPTS {
            let (number, before) = self.latest()?;
            let mut catalogue = before.clone();
            let versions = apply(&mut catalogue)?;
            let (format, id, author) = (FORMAT.to_owned(), random_id(), author.clone());
            let entry = Entry { format, id, at: now(), author, action, versions, catalogue };
            if entry.catalogue == before
                || self.store.create(&entry_name(number + 1), serde_json::to_vec_pretty(&entry)?)?
            {
                return Ok(entry.versions);
            }
        }
        bail!("other writers keep changing the registry; try again")
    }

    /// With the number of changes so far, which never falls.
    pub fn latest(&self) -> Result<(u64, Catalogue)> {
        match self.entry_numbers()?.pop() {
            Some(number) => Ok((number, self.entry(number)?.catalogue)),
            None => Ok((0, Catalogue::default())),
        }
    }

    fn entry_numbers(&self) -> Result<Vec<u64>> {
        let number = |object: store::Object| object.name.strip_suffix(".json")?.parse::<u32>().ok().map(u64::from);
        let mut numbers: Vec<_> = self.store.list("log")?.into_iter().filter_map(number).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    fn entry(&self, number: u64) -> Result<Entry> {
        let name = entry_name(number);
        self.read(&name, FORMAT)?.with_context(|| format!("{name} has gone from the registry"))
    }

    /// The format is checked first, since a later one may differ in anything else.
    pub(crate) fn read<T: DeserializeOwned>(&self, name: &str, format: &str) -> Result<Option<T>> {
        let parse = |json: Vec<u8>| {
            let fields: Value = serde_json::from_slice(&json)
                .context("it is damaged; restore it, or delete it to go on without what it recorded")?;
            let found = &fields["format"];
            ensure!(found == format, "its format is {found}, and this release reads {format}; upgrade aspectd");
            Ok(serde_json::from_value(fields)?)
        };
        self.store.get(name)?.map(parse).transpose().with_context(|| format!("cannot read {name} in the registry"))
    }
}

impl Version {
    fn file(&self, name: &str) -> String {
        format!("versions/{}/{name}", self.folder)
    }
}

fn entry_name(number: u64) -> String {
    format!("log/{number:010}.json")
}

fn now() -> String {
    format!("{:.0}", Timestamp::now())
}

const PLAIN: &str = "must be 1 to 100 letters, digits, '.', '_' and '-', and start with a letter or a digit";

fn is_plain(name: &str) -> bool {
    name.len() <= 100
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}
