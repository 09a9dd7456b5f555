//! A client for the Confluent Schema Registry's REST interface.

use std::time::Duration;

use aspectd_system::{Secret, UsageError, web};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::settings::SchemaRegistrySettings;

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
/// The registry's own codes for a subject, a version and a schema. A bare 404 may come from a
/// proxy or a wrong URL.
const NOT_FOUND: [u32; 3] = [40401, 40402, 40403];

#[derive(Debug, thiserror::Error)]
pub enum RegistryError {
    #[error("the schema registry has no such schema")]
    NotFound,
    #[error("cannot reach the schema registry at schema_registry.url: {0}")]
    Unreachable(String),
    #[error("the schema registry refused the request: {0}")]
    Refused(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SchemaId {
    Number(u32),
    Guid(Uuid),
}

impl SchemaId {
    /// Confluent's framing is a zero and four bytes, big-endian, or in a header a one and sixteen.
    pub fn split(bytes: &[u8]) -> Option<(Self, &[u8])> {
        match bytes.split_first()? {
            (0, rest) => rest.split_first_chunk().map(|(id, rest)| (Self::Number(u32::from_be_bytes(*id)), rest)),
            (1, rest) => rest.split_first_chunk().map(|(id, rest)| (Self::Guid(Uuid::from_bytes(*id)), rest)),
            _ => None,
        }
    }
}

impl std::fmt::Display for SchemaId {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Number(id) => id.fmt(out),
            Self::Guid(id) => id.fmt(out),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RegisteredSchema {
    pub schema: String,
    /// Absent for Avro.
    pub schema_type: Option<String>,
    #[serde(default)]
    references: Vec<Reference>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Reference {
    #[serde(default)]
    name: String,
    subject: String,
    version: i64,
}

#[derive(Clone)]
pub struct SchemaRegistry {
    agent: ureq::Agent,
    url: Secret,
    authorization: Option<Secret>,
}

impl SchemaRegistry {
    pub fn new(settings: &SchemaRegistrySettings) -> Result<Option<Self>, UsageError> {
        let Some(url) = &settings.url else { return Ok(None) };
        if !["http://", "https://"].iter().any(|scheme| url.expose().starts_with(scheme))
            || url.expose().parse::<ureq::http::Uri>().is_err()
        {
            return Err(UsageError("schema_registry.url must be an http:// or https:// address".to_owned()));
        }
        let password =
            settings.password_file.as_deref().map(Secret::from_file).transpose()?.or(settings.password.clone());
        let authorization = settings.username.as_ref().map(|username| {
            let pair = format!("{username}:{}", password.as_ref().map_or("", Secret::expose));
            Secret::new(format!("Basic {}", BASE64_STANDARD.encode(pair)))
        });
        Ok(Some(Self { agent: web::agent(Duration::from_secs(10)), url: url.clone(), authorization }))
    }

    pub fn ping(&self) -> Result<(), RegistryError> {
        self.request::<Value>("schemas/types", None).map(drop)
    }

    /// An id is unique only within a context, which the registry finds from the subject.
    pub fn schema(&self, id: SchemaId, subject: Option<&str>) -> Result<RegisteredSchema, RegistryError> {
        match (id, subject) {
            (SchemaId::Guid(guid), _) => self.look_up(&format!("schemas/guids/{guid}")),
            (SchemaId::Number(id), _) if i32::try_from(id).is_err() => Err(RegistryError::NotFound),
            (_, Some(subject)) => self.look_up(&format!("schemas/ids/{id}?subject={}", web::escape(subject))),
            (_, None) => self.look_up(&format!("schemas/ids/{id}")),
        }
    }

    /// Under access rules some registries do not admit that an id is unknown, and older ones lack some
    /// routes. A refusal is therefore about this schema, if the registry otherwise answers this account.
    fn look_up(&self, path: &str) -> Result<RegisteredSchema, RegistryError> {
        match self.request(path, None) {
            Err(RegistryError::Refused(_)) => self.ping().and(Err(RegistryError::NotFound)),
            found => found,
        }
    }

    /// The schemas that this one refers to, directly or not, by name, each after those that it needs.
    pub fn dependencies(&self, schema: &RegisteredSchema) -> Result<Vec<(String, String)>, RegistryError> {
        let mut found = Vec::new();
        self.collect(schema, &mut Vec::new(), &mut found)?;
        Ok(found)
    }

    fn collect(
        &self,
        schema: &RegisteredSchema,
        seen: &mut Vec<Reference>,
        found: &mut Vec<(String, String)>,
    ) -> Result<(), RegistryError> {
        for reference in &schema.references {
            if !seen.contains(reference) {
                seen.push(reference.clone());
                let path =
                    format!("subjects/{}/versions/{}?deleted=true", web::escape(&reference.subject), reference.version);
                let dependency = self.look_up(&path)?;
                self.collect(&dependency, seen, found)?;
                found.push((reference.name.clone(), dependency.schema));
            }
        }
        Ok(())
    }

    /// Gives the schema's id. Looking first lets an account without write access use a schema
    /// that someone else has registered.
    pub fn register(&self, subject: &str, schema: &str, schema_type: &str) -> Result<u32, RegistryError> {
        #[derive(Deserialize)]
        struct Registered {
            id: u32,
        }
        let (subject, body) = (web::escape(subject), json!({"schema": schema, "schemaType": schema_type}));
        let known = self.request::<Registered>(&format!("subjects/{subject}"), Some(&body));
        Ok(known.or_else(|_| self.request(&format!("subjects/{subject}/versions"), Some(&body)))?.id)
    }

    /// The subject's newest schema, and its id.
    pub fn latest(&self, subject: &str) -> Result<(u32, String), RegistryError> {
        #[derive(Deserialize)]
        struct Version {
            id: u32,
            schema: String,
        }
        let latest: Version = self.request(&format!("subjects/{}/versions/latest", web::escape(subject)), None)?;
        Ok((latest.id, latest.schema))
    }

    fn request<T: serde::de::DeserializeOwned>(&self, path: &str, body: Option<&Value>) -> Result<T, RegistryError> {
        let unreachable = |error: &dyn std::error::Error| RegistryError::Unreachable(error.to_string());
        let mut request = ureq::http::Request::builder()
            .method(if body.is_some() { "POST" } else { "GET" })
            .uri(format!("{}/{path}", self.url.expose().trim_end_matches('/')))
            .header("content-type", MEDIA_TYPE);
        if let Some(authorization) = &self.authorization {
            request = request.header("authorization", authorization.expose());
        }
        let request =
            request.body(body.map(Value::to_string).unwrap_or_default()).map_err(|error| unreachable(&error))?;
        let mut response = self.agent.run(request).map_err(|error| unreachable(&error))?;
        let status = response.status();
        if status.is_success() {
            return response.body_mut().read_json().map_err(|error| unreachable(&error));
        }
        let answer: Value = response.body_mut().read_json().unwrap_or_default();
        Err(match status.as_u16() {
            404 if NOT_FOUND.iter().any(|&code| answer["error_code"] == code) => RegistryError::NotFound,
            401 | 403 => RegistryError::Refused(format!("{status}; check schema_registry.username and password")),
            408 | 429 | 500.. => RegistryError::Unreachable(status.to_string()),
            _ => RegistryError::Refused(format!("{status} {}", answer["message"].as_str().unwrap_or_default())),
        })
    }
}
