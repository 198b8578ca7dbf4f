//! Named objects, in a folder or in a bucket.

use std::io::{self, Cursor, Read, Write};
use std::ops::Range;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ClientConfigKey, MultipartUpload, ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::runtime::Runtime;
use types::Location;

/// S3 takes parts of at least 5 MB, and at most 10,000 for an object.
const LEAST_PART: u64 = 8 << 20;
const MOST_PARTS: u64 = 9000;

/// The timeout for one part. The library's 30 s would be too little for a large part.
const REQUEST_TIMEOUT: &str = "10m";
const RETRIES: usize = 4;

pub struct BlobStore {
    location: Location,
    store: Box<dyn ObjectStore>,
    prefix: String,
    runtime: Runtime,
}

impl BlobStore {
    /// A bucket is reached as the environment's `AWS_` variables say. A folder must be there, since its absence may be
    /// that of a disk.
    pub fn open(location: &Location) -> io::Result<Self> {
        let unusable = |cause: &dyn ToString| io::Error::other(format!("cannot use {location}: {}", cause.to_string()));
        let (store, prefix): (Box<dyn ObjectStore>, _) = match location.scheme() {
            "file" => {
                let folder = LocalFileSystem::new_with_prefix(format!("/{}", location.path()));
                (Box::new(folder.map_err(|_| unusable(&"there is no such folder; make it"))?.with_fsync(true)), "")
            }
            "s3" => {
                let (bucket, prefix) = location.path().split_once('/').unwrap_or_default();
                let builder =
                    bucket_builder(bucket).ok_or_else(|| unusable(&"set AWS_ACCESS_KEY_ID and its secret"))?;
                (Box::new(builder.build().map_err(|error| unusable(&error))?), prefix)
            }
            _ => return Err(unusable(&"only s3:// and file:// are known")),
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { location: location.clone(), store, prefix: prefix.into(), runtime })
    }

    /// Finds out whether objects can be made here, and leaves none.
    pub fn probe(&self, name: &str) -> io::Result<()> {
        self.writer(name, 0)?.abort()
    }

    pub fn has(&self, name: &str) -> io::Result<bool> {
        self.reader(name).map(|reader| reader.is_some())
    }

    /// An object that does not exist counts as deleted.
    pub fn delete(&self, name: &str) -> io::Result<()> {
        self.unless_absent(self.store.delete(&self.path(name))).map(drop)
    }

    /// `size` is about the most that will be written.
    pub(crate) fn writer(&self, name: &str, size: u64) -> io::Result<Writer<'_>> {
        let upload = Some(self.wait(self.store.put_multipart(&self.path(name)))?);
        Ok(Writer { blobstore: self, upload, part: Vec::new(), part_size: LEAST_PART.max(size / MOST_PARTS), parts: 0 })
    }

    pub(crate) fn reader(&self, name: &str) -> io::Result<Option<Reader<'_>>> {
        let path = self.path(name);
        let object = match self.runtime.block_on(self.store.head(&path)) {
            Err(object_store::Error::PermissionDenied { .. }) if self.can_read_beside(name) => None,
            outcome => self.unless_absent(std::future::ready(outcome))?,
        };
        Ok(object.map(|object| Reader { blobstore: self, path, rest: 0..object.size, part: Cursor::default() }))
    }

    /// S3 answers 403 for a missing object to a caller without `s3:ListBucket`. That is told from a lack of permission
    /// by reading an empty object that is put beside the missing one for a moment.
    fn can_read_beside(&self, name: &str) -> bool {
        let path = self.path(&format!("{name}.probe"));
        self.runtime.block_on(async {
            if self.store.put(&path, Vec::new().into()).await.is_err() {
                return false;
            }
            let can_read = self.store.head(&path).await.is_ok();
            let _ = self.store.delete(&path).await;
            can_read
        })
    }

    fn path(&self, name: &str) -> Path {
        format!("{}{name}", self.prefix).into()
    }

    fn wait<T>(&self, call: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
        self.runtime.block_on(call).map_err(|error| io::Error::other(format!("cannot use {}: {error}", self.location)))
    }

    fn unless_absent<T>(&self, call: impl Future<Output = object_store::Result<T>>) -> io::Result<Option<T>> {
        self.wait(async {
            match call.await {
                Err(object_store::Error::NotFound { .. }) => Ok(None),
                outcome => outcome.map(Some),
            }
        })
    }
}

/// There is no builder if the only source of credentials is the machine's metadata service, and that is forbidden.
fn bucket_builder(bucket: &str) -> Option<AmazonS3Builder> {
    use AmazonS3ConfigKey::*;
    let retries = RetryConfig { max_retries: RETRIES, retry_timeout: Duration::from_mins(5), ..RetryConfig::default() };
    let builder = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retries);
    let sources = [AccessKeyId, WebIdentityTokenFile, ContainerCredentialsRelativeUri, ContainerCredentialsFullUri];
    let is_forbidden = std::env::var("AWS_EC2_METADATA_DISABLED").is_ok_and(|it| it.eq_ignore_ascii_case("true"));
    (!is_forbidden || sources.iter().any(|key| builder.get_config_value(key).is_some()))
        .then(|| builder.with_config(Client(ClientConfigKey::Timeout), REQUEST_TIMEOUT))
}

/// A writer that is dropped before it is finished leaves no object.
pub(crate) struct Writer<'a> {
    blobstore: &'a BlobStore,
    upload: Option<Box<dyn MultipartUpload>>,
    part: Vec<u8>,
    part_size: u64,
    parts: u32,
}

impl Writer<'_> {
    fn send(&mut self) -> io::Result<()> {
        let upload = self.upload.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        let part = std::mem::take(&mut self.part);
        self.parts += 1;
        self.blobstore.wait(async { upload.put_part(part.into()).await }).inspect_err(|_| drop(self.abort()))
    }

    fn abort(&mut self) -> io::Result<()> {
        self.upload.take().map_or(Ok(()), |mut upload| self.blobstore.wait(upload.abort()))
    }

    pub(crate) fn finish(mut self) -> io::Result<()> {
        if !self.part.is_empty() || self.parts == 0 {
            self.send()?;
        }
        self.blobstore.wait(self.upload.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.complete())?;
        self.upload = None;
        Ok(())
    }
}

impl Write for Writer<'_> {
    /// Some stores want all parts but the last to be of one size.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let free = self.part_size - self.part.len() as u64;
        self.part.reserve_exact(free as usize);
        let taken = bytes.take(free).read_to_end(&mut self.part)?;
        if taken as u64 == free { self.send().map(|()| taken) } else { Ok(taken) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        let _ = self.abort();
    }
}

pub(crate) struct Reader<'a> {
    blobstore: &'a BlobStore,
    path: Path,
    rest: Range<u64>,
    part: Cursor<Vec<u8>>,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.part.position() == self.part.get_ref().len() as u64 && !self.rest.is_empty() {
            let start = self.rest.start;
            let end = self.rest.end.min(self.rest.start + LEAST_PART);
            self.part = Cursor::default();
            self.part =
                Cursor::new(self.blobstore.wait(self.blobstore.store.get_range(&self.path, start..end))?.into());
            self.rest.start = end;
        }
        self.part.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::net::TcpListener;

    use super::*;

    /// A bucket that its caller may not list. It has only what is put in it, and gives that out if `may_read`.
    fn unlistable_bucket(may_read: bool) -> BlobStore {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let builder = AmazonS3Builder::new().with_endpoint(format!("http://{}", listener.local_addr().unwrap()));
        std::thread::spawn(move || {
            let mut objects = Vec::new();
            for mut stream in listener.incoming().map(Result::unwrap) {
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                let (method, path) = head[0].split_once(' ').unwrap();
                objects.extend((method == "PUT").then(|| path.to_owned()));
                let is_allowed = method == "PUT" || (may_read && objects.iter().any(|it| it == path));
                let status = if is_allowed { "200 OK" } else { "403 Forbidden" };
                let headers = "ETag: \"0\"\r\nLast-Modified: Thu, 01 Jan 2026 00:00:00 GMT\r\nContent-Length: 0";
                write!(stream, "HTTP/1.1 {status}\r\n{headers}\r\nConnection: close\r\n\r\n").unwrap();
            }
        });
        let builder = builder.with_allow_http(true).with_bucket_name("b").with_skip_signature(true);
        let store = builder.with_access_key_id("test").with_secret_access_key("test").build().unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        BlobStore { location: "s3://b/".parse().unwrap(), store: Box::new(store), prefix: String::new(), runtime }
    }

    #[test]
    fn a_missing_object_is_told_from_a_forbidden_one_without_permission_to_list() {
        assert!(!unlistable_bucket(true).has("snapshot").unwrap());
        assert!(unlistable_bucket(false).has("snapshot").unwrap_err().to_string().contains("403"));
    }
}
