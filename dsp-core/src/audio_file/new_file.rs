use crate::{Error, Result};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// A file that appears under its name whole or not at all. Dropping it leaves nothing behind.
pub struct NewFile {
    path: PathBuf,
    temporary: NamedTempFile,
}

impl NewFile {
    /// Starts a temporary file beside `path`.
    pub fn create(path: &Path) -> Result<Self> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // Made by `File`, it gets the permissions of any new file rather than a temporary file's private ones.
        let temporary =
            tempfile::Builder::new().prefix(".earmark-").suffix(".part").make_in(folder, |path| File::create_new(path));
        Ok(Self { path: path.into(), temporary: temporary.map_err(|error| Error::from(error).in_file(path))? })
    }

    /// Creates, fills and commits a file.
    pub fn write(path: &Path, bytes: &[u8], replace: bool) -> Result<()> {
        let mut new = Self::create(path)?;
        new.file().write_all(bytes).map_err(|error| Error::from(error).in_file(path))?;
        new.commit(replace)
    }

    /// Where to write.
    pub fn file(&mut self) -> &mut File {
        self.temporary.as_file_mut()
    }

    /// Gives the file its name. Without `replace`, a file that has that name by now stays, and this fails.
    pub fn commit(self, replace: bool) -> Result<()> {
        let Self { path, temporary } = self;
        let renamed = temporary
            .as_file()
            .sync_all()
            .and_then(|()| Ok(if replace { temporary.persist(&path) } else { temporary.persist_noclobber(&path) }?));
        renamed.map(drop).map_err(|error| Error::from(error).in_file(&path))
    }
}
