//! A small disk that can be filled.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

pub struct Disk {
    filler: PathBuf,
    /// Unmounts it when its input closes, which happens however the tests end.
    keeper: Child,
}

impl Disk {
    /// `None` for an account that may not mount.
    pub fn mount(folder: &Path) -> Option<Self> {
        let script = r#"trap '' INT; mount -t tmpfs -o size=16m tmpfs "$0" || exit; echo; cat; umount --lazy "$0""#;
        let mut command = Command::new("bash");
        let keeper = command.args(["-c", script]).arg(folder).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut disk = Self { filler: folder.join("filler"), keeper: keeper.unwrap() };
        BufReader::new(disk.keeper.stdout.take().unwrap()).lines().next().map(|_| disk)
    }

    pub fn fill(&self) {
        let mut filler = fs::File::create(&self.filler).unwrap();
        while filler.write_all(&[1; 4096]).is_ok() {}
    }

    pub fn free(&self) {
        fs::remove_file(&self.filler).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = self.keeper.wait();
    }
}
