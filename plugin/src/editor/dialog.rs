//! File dialogs, on a thread of their own, since one on the GUI thread crashes hosts.

use dsp_core::Profile;
use std::path::PathBuf;
use std::thread::JoinHandle;

const AUDIO: [&str; 16] = [
    "wav", "flac", "mp3", "m4a", "ogg", "oga", "opus", "aif", "aiff", "caf", "mp4", "mov", "mkv", "webm", "WAV", "MP3",
];

#[derive(Clone)]
pub enum Purpose {
    Enroll,
    Import,
    /// Of the voice with this name.
    Export(String),
}

/// It may outlive the plugin: its thread holds nothing of an instance.
pub struct Dialog {
    purpose: Purpose,
    thread: JoinHandle<Option<PathBuf>>,
}

impl Dialog {
    pub fn open(purpose: Purpose) -> std::io::Result<Self> {
        #[cfg(windows)]
        pin_library();
        let asked = purpose.clone();
        let thread = std::thread::Builder::new().name("earmark-dialog".into()).spawn(move || match asked {
            Purpose::Enroll | Purpose::Import => rfd::FileDialog::new()
                .add_filter("Recordings and voices", &[&AUDIO[..], &[Profile::EXTENSION]].concat())
                .add_filter("All files", &["*"])
                .pick_file(),
            Purpose::Export(name) => {
                let stem: String =
                    name.chars().map(|letter| if letter.is_alphanumeric() { letter } else { '-' }).take(60).collect();
                rfd::FileDialog::new().set_file_name(format!("{stem}.{}", Profile::EXTENSION)).save_file()
            }
        })?;
        Ok(Self { purpose, thread })
    }

    pub fn is_closed(&self) -> bool {
        self.thread.is_finished()
    }

    pub fn choice(self) -> Option<(Purpose, PathBuf)> {
        Some((self.purpose, self.thread.join().ok()??))
    }
}

/// Keeps the thread's code mapped if the host unloads the plugin. `build.rs` does the same on Linux, and
/// macOS never unloads a library that has thread-local storage.
#[cfg(windows)]
fn pin_library() {
    use windows_sys::Win32::System::LibraryLoader::*;
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    // SAFETY: with these flags the name is any address in the module, and the handle is only written.
    unsafe { GetModuleHandleExW(flags, pin_library as *const u16, &mut std::ptr::null_mut()) };
}
