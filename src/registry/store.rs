//! A folder or a bucket, through blocking calls.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::Result;
use aspectd_system::threads::runtime;
use aspectd_system::{Secret, UsageError};
use futures_util::TryStreamExt;
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{Error, ObjectStore, ObjectStoreExt, ObjectStoreScheme, PutMode, RetryConfig};
use url::Url;

/// The store did not answer, or refused. That says nothing of what it holds.
#[derive(Debug, thiserror::Error)]
#[error("cannot use the model registry: {0}")]
pub struct StoreError(Error);

pub struct Object {
    /// Below the folder that was listed.
    pub name: String,
    /// In seconds of the epoch.
    pub modified: i64,
}

pub struct Store {
    objects: Box<dyn ObjectStore>,
    root: Path,
}

impl Store {
    /// Opens the folder `name` below `location`.
    pub fn open(location: &str, options: &BTreeMap<String, Secret>, name: &str) -> Result<Self> {
        let opened = if location.contains("://") { at_url(location, options) } else { in_folder(location.into()) };
        let (objects, root) = opened.map_err(|error| UsageError(format!("wrong model.registry: {error:#}")))?;
        Ok(Self { objects, root: root.join(name) })
    }

    fn path(&self, name: &str) -> Path {
        name.split('/').fold(self.root.clone(), Path::join)
    }

    pub fn get(&self, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        match runtime().block_on(async { self.objects.get(&self.path(name)).await?.bytes().await }) {
            Ok(bytes) => Ok(Some(bytes.into())),
            Err(Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(StoreError(error)),
        }
    }

    /// A reader sees all of the new object or none of it.
    pub fn put(&self, name: &str, bytes: Vec<u8>) -> Result<(), StoreError> {
        runtime().block_on(self.objects.put(&self.path(name), bytes.into())).map(drop).map_err(StoreError)
    }

    /// Of all who create one name, exactly one is told `true`. The bytes must be the caller's alone.
    pub fn create(&self, name: &str, bytes: Vec<u8>) -> Result<bool, StoreError> {
        let path = self.path(name);
        match runtime().block_on(self.objects.put_opts(&path, bytes.clone().into(), PutMode::Create.into())) {
            Ok(_) => Ok(true),
            // A request that is repeated after a lost answer finds its own object.
            Err(Error::AlreadyExists { .. }) => Ok(self.get(name)? == Some(bytes)),
            Err(error) => Err(StoreError(error)),
        }
    }

    pub fn delete(&self, name: &str) -> Result<(), StoreError> {
        match runtime().block_on(self.objects.delete(&self.path(name))) {
            Ok(()) | Err(Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(StoreError(error)),
        }
    }

    /// Everything below the folder, in no order.
    pub fn list(&self, folder: &str) -> Result<Vec<Object>, StoreError> {
        let folder = self.path(folder);
        let found: Vec<_> =
            runtime().block_on(async { self.objects.list(Some(&folder)).try_collect().await }).map_err(StoreError)?;
        let object = |meta: object_store::ObjectMeta| {
            let name = meta.location.prefix_match(&folder)?.collect::<Path>().into();
            Some(Object { name, modified: meta.last_modified.timestamp() })
        };
        Ok(found.into_iter().filter_map(object).collect())
    }
}

fn in_folder(folder: PathBuf) -> Result<(Box<dyn ObjectStore>, Path)> {
    // The folder need not exist yet, and `..` can be resolved only where it does.
    let folder = std::path::absolute(folder)?;
    let existing = folder.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&folder);
    anyhow::ensure!(existing.is_dir(), "{} is not a folder", existing.display());
    let resolved = existing.canonicalize()?.join(folder.strip_prefix(existing)?);
    let objects = LocalFileSystem::new().with_fsync(true).with_automatic_cleanup(false);
    Ok((Box::new(objects), Path::from_absolute_path(resolved)?))
}

fn at_url(location: &str, options: &BTreeMap<String, Secret>) -> Result<(Box<dyn ObjectStore>, Path)> {
    let url = Url::parse(location)?;
    anyhow::ensure!(
        url.password().is_none() && url.query().is_none(),
        "credentials belong in model.registry_options or the environment, not in the URL"
    );
    let retry = RetryConfig { max_retries: 3, retry_timeout: Duration::from_secs(20), ..RetryConfig::default() };
    // The three builders have the same methods, and no trait in common.
    macro_rules! build {
        ($builder:ty) => {{
            let builder = <$builder>::from_env().with_url(location).with_retry(retry);
            let configured =
                keys(options)?.into_iter().fold(builder, |builder, (key, value)| builder.with_config(key, value));
            Box::new(configured.build()?)
        }};
    }
    let unknown = || anyhow::anyhow!("it must be a folder, or a URL that starts with s3://, gs:// or az://");
    let (scheme, root) = ObjectStoreScheme::parse(&url).map_err(|_| unknown())?;
    let objects: Box<dyn ObjectStore> = match scheme {
        ObjectStoreScheme::Local => return in_folder(url.to_file_path().map_err(|()| unknown())?),
        ObjectStoreScheme::AmazonS3 => build!(AmazonS3Builder),
        ObjectStoreScheme::GoogleCloudStorage => build!(GoogleCloudStorageBuilder),
        ObjectStoreScheme::MicrosoftAzure => build!(MicrosoftAzureBuilder),
        _ => return Err(unknown()),
    };
    Ok((objects, root))
}

fn keys<K: FromStr>(options: &BTreeMap<String, Secret>) -> Result<Vec<(K, &str)>> {
    // The library's 30 seconds are too few for a model's file on a slow link.
    let defaults = [("timeout", "180s")];
    let all = defaults.into_iter().chain(options.iter().map(|(name, value)| (name.as_str(), value.expose())));
    all.map(|(name, value)| match name.to_lowercase().parse() {
        Ok(key) => Ok((key, value)),
        Err(_) => anyhow::bail!("this kind of store has no option {name}"),
    })
    .collect()
}
