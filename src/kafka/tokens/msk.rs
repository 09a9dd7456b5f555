//! Tokens for Amazon MSK: a request to connect, signed with the IAM role's keys (Signature Version 4).

use anyhow::{Context, Result, ensure};
use aspectd_core::checksum;
use aspectd_system::threads::runtime;
use aspectd_system::{Secret, UsageError, web};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::{SignedDuration, Timestamp};
use object_store::aws::{AmazonS3Builder, AwsCredential, AwsCredentialProvider};
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;

use super::issuer::{Issuer, Token};

const SIGNED_FOR_SECONDS: i64 = 900;
/// The keys may have only five minutes left, and a token dies with them.
const TRUSTED_FOR: SignedDuration = SignedDuration::from_secs(290);

pub struct Signer {
    region: String,
    keys: AwsCredentialProvider,
}

impl Signer {
    /// The keys are found as for a model registry on S3. No bucket is touched.
    pub fn new(region: &str) -> Result<Self> {
        let is_plain =
            !region.is_empty() && region.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        ensure!(is_plain, UsageError("kafka.msk_iam_region must be a region's code, such as eu-west-1".to_owned()));
        let store = AmazonS3Builder::from_env().with_region(region).with_bucket_name("unused").build();
        let keys = store.context("the AWS variables are wrong")?.credentials().clone();
        Ok(Self { region: region.to_owned(), keys })
    }
}

impl Issuer for Signer {
    fn issue(&self, now: Timestamp) -> Result<Token> {
        let keys =
            runtime().block_on(self.keys.get_credential()).context("found no AWS keys for kafka.msk_iam_region")?;
        let value = BASE64_URL_SAFE_NO_PAD.encode(signed_url(&keys, &self.region, now)? + "&User-Agent=aspectd");
        Ok(Token { value: Secret::new(value), expires: now + TRUSTED_FOR })
    }

    fn advice(&self) -> &'static str {
        "kafka.msk_iam_region, and that the IAM role may do kafka-cluster:Connect"
    }
}

fn signed_url(keys: &AwsCredential, region: &str, now: Timestamp) -> Result<String> {
    let (host, time) = (format!("kafka.{region}.amazonaws.com"), now.strftime("%Y%m%dT%H%M%SZ").to_string());
    let scope = format!("{}/{region}/kafka-cluster/aws4_request", &time[..8]);
    let credential = web::escape(&format!("{}/{scope}", keys.key_id));
    let session = keys.token.as_ref().map(|token| format!("&X-Amz-Security-Token={}", web::escape(token)));
    let query = format!(
        "Action=kafka-cluster%3AConnect&X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential={credential}\
         &X-Amz-Date={time}&X-Amz-Expires={SIGNED_FOR_SECONDS}{}&X-Amz-SignedHeaders=host",
        session.unwrap_or_default()
    );
    let request = format!("GET\n/\n{query}\nhost:{host}\n\nhost\n{}", checksum(""));
    let statement = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", checksum(request));
    let secret = format!("AWS4{}", keys.secret_key).into_bytes();
    let signature = scope.split('/').chain([&*statement]).try_fold(secret, |key, text| {
        openssl::sign::Signer::new(MessageDigest::sha256(), &*PKey::hmac(&key)?)?.sign_oneshot_to_vec(text.as_bytes())
    })?;
    Ok(format!("https://{host}/?{query}&X-Amz-Signature={}", hex::encode(signature)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The signatures are those of Amazon's `aws-msk-iam-sasl-signer-python`, for the same keys and time.
    #[test]
    fn it_signs_as_amazons_own_signer_does() {
        for (token, signature) in [
            (None, "ec620c7f5f999eaad06609c7cb27e41a9819de802ab87d452bd6c469609be39e"),
            (Some("a/b+c="), "c6a13850dc5cc86a0572b3ee9408032ca9a78e1320c2be4e7141fc854feaa8e3"),
        ] {
            let keys =
                AwsCredential { key_id: "KEY".into(), secret_key: "secret".into(), token: token.map(str::to_owned) };
            let url = signed_url(&keys, "eu-west-1", "2026-03-01T19:30:00Z".parse().unwrap()).unwrap();
            assert!(url.starts_with("https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect&"));
            assert!(url.ends_with(&format!("&X-Amz-Signature={signature}")), "{url}");
        }
    }
}
