//! The user's named voices, shared by every instance of the plugin and by the command.

use crate::{Error, NewFile, Profile, Result};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

/// The environment variable that names a clip, a profile or a library voice for rigs without a panel.
pub const VOICE_VARIABLE: &str = "EARMARK_VOICE";
/// Holds the default voice's name.
const DEFAULT_FILE: &str = "default.txt";
/// Enough for a profile's header with the longest name.
const HEADER_BYTES: u64 = 1024;

/// A folder of profiles. A voice's name is the one inside its file, so any text is a safe name.
#[derive(Clone)]
pub struct Library {
    folder: PathBuf,
}

impl Library {
    /// The library in the user's data folder.
    pub fn of_user() -> Result<Self> {
        let folders = directories::ProjectDirs::from("", "", "Earmark").ok_or(Error::NoDataFolder)?;
        Ok(Self::at(folders.data_dir().join("voices")))
    }

    /// A library in any folder, which is made when the first voice is added.
    pub fn at(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Opens the clip or profile at `source`, or else the user's voice of that name.
    pub fn resolve(source: &OsStr) -> Result<Profile> {
        if Path::new(source).metadata().is_ok_and(|facts| !facts.is_dir()) {
            Profile::open(Path::new(source))
        } else {
            Self::of_user()?.get(&source.to_string_lossy())
        }
    }

    /// The voice that [`VOICE_VARIABLE`] names, if it is set.
    pub fn from_environment() -> Option<Result<Profile>> {
        let source = std::env::var_os(VOICE_VARIABLE).filter(|source| !source.is_empty())?;
        // JUCE hosts work in the plugin's folder while they create an instance, so the shell's comes first.
        let from_shell =
            std::env::var_os("PWD").map(|folder| Path::new(&folder).join(&source)).filter(|path| path.is_file());
        Some(from_shell.map_or_else(|| Self::resolve(&source), |path| Profile::open(&path)))
    }

    /// Where the profiles are.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn entries(&self) -> Result<Vec<(String, PathBuf)>> {
        let files = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            files => files.map_err(|error| Error::from(error).in_file(&self.folder))?,
        };
        let paths = files
            .flatten()
            .map(|file| file.path())
            .filter(|path| path.extension() == Some(Profile::EXTENSION.as_ref()));
        let mut entries: Vec<_> =
            paths.map(|path| (stored_name(&path).unwrap_or_else(|| Profile::name_for(&path)), path)).collect();
        entries.sort_by_cached_key(|(name, path)| (name.to_lowercase(), path.clone()));
        Ok(entries)
    }

    /// The file of a voice.
    pub fn path_of(&self, name: &str) -> Result<PathBuf> {
        let entry = self.entries()?.into_iter().find(|(each, _)| each == name);
        entry.map(|(_, path)| path).ok_or_else(|| Error::UnknownVoice(name.into()))
    }

    /// The voices' names in alphabetical order. A damaged file is listed under its own name.
    pub fn names(&self) -> Result<Vec<String>> {
        Ok(self.entries()?.into_iter().map(|(name, _)| name).collect())
    }

    /// Reads a voice.
    pub fn get(&self, name: &str) -> Result<Profile> {
        Profile::open(&self.path_of(name)?)
    }

    /// Stores a voice whose name is new.
    pub fn add(&self, profile: &Profile) -> Result<()> {
        let name = profile.name();
        if self.path_of(name).is_ok() {
            return Err(Error::NameTaken(name.into()));
        }
        fs::create_dir_all(&self.folder).map_err(|error| Error::from(error).in_file(&self.folder))?;
        // The hash tells apart names that differ only in case or in what a file system refuses.
        let readable: String = name.chars().filter(char::is_ascii_alphanumeric).take(40).collect();
        profile.save(
            &self.folder.join(format!("{readable}_{:08x}.{}", crc32fast::hash(name.as_bytes()), Profile::EXTENSION)),
            false,
        )
    }

    /// Stores a voice, with a number after its name if another voice has that, and returns it as stored.
    pub fn add_numbered(&self, mut profile: Profile) -> Result<Profile> {
        let stem: String = profile.name().chars().take(Profile::LONGEST_NAME - 10).collect();
        for number in 2.. {
            match self.add(&profile) {
                Err(Error::NameTaken(name)) if self.get(&name).is_ok_and(|stored| stored == profile) => break,
                Err(Error::NameTaken(_)) => profile = profile.renamed(&format!("{stem} {number}"))?,
                result => return result.map(|()| profile),
            }
        }
        Ok(profile)
    }

    /// Gives a voice a name that no other has, and returns the voice.
    pub fn rename(&self, name: &str, new_name: &str) -> Result<Profile> {
        let profile = self.get(name)?.renamed(new_name)?;
        if profile.name() != name {
            self.add(&profile)?;
            if self.default_name().as_deref() == Some(name) {
                self.set_default(profile.name())?;
            }
            self.delete(name)?;
        }
        Ok(profile)
    }

    /// Deletes a voice for good. Projects keep their own copies.
    pub fn delete(&self, name: &str) -> Result<()> {
        let path = self.path_of(name)?;
        if self.default_name().as_deref() == Some(name) {
            fs::remove_file(self.folder.join(DEFAULT_FILE))?;
        }
        fs::remove_file(&path).map_err(|error| Error::from(error).in_file(&path))
    }

    /// The voice that live rigs use unless [`VOICE_VARIABLE`] is set.
    pub fn default_name(&self) -> Option<String> {
        fs::read_to_string(self.folder.join(DEFAULT_FILE)).ok().map(|name| name.trim().into())
    }

    /// Makes a voice the default.
    pub fn set_default(&self, name: &str) -> Result<()> {
        self.path_of(name)?;
        NewFile::write(&self.folder.join(DEFAULT_FILE), name.as_bytes(), true)
    }

    /// Reads the default voice.
    pub fn default_voice(&self) -> Result<Profile> {
        self.get(&self.default_name().ok_or(Error::NoDefaultVoice)?)
    }
}

fn stored_name(path: &Path) -> Option<String> {
    let mut header = Vec::new();
    File::open(path).ok()?.take(HEADER_BYTES).read_to_end(&mut header).ok()?;
    Profile::split_name(&header).ok().map(|(name, _)| name.into())
}
