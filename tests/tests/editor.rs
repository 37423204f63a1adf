//! The built CLAP bundle's editor in real windows under Xvfb, worked with `xdotool`.
//!
//! With `EARMARK_SCREENSHOTS` set to a folder, it saves a picture of each state there.
#![cfg(target_os = "linux")]

use clack_extensions::gui::{GuiApiType, GuiConfiguration, GuiSize, PluginGui, Window};
use clack_host::events::event_types::ParamValueEvent;
use earmark_tests::audio::{self, Scene};
use earmark_tests::host::{Plugin, project_with};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{ConfigureWindowAux, ConnectionExt, CreateWindowAux, WindowClass};
use x11rb::rust_connection::RustConnection;

const RATE: u32 = 48_000;
const LEARN: [u32; 2] = [66, 458];
const FROM_A_FILE: [u32; 2] = [730, 438];
const LIBRARY: [u32; 2] = [730, 476];
const BROWSE: [u32; 2] = [750, 78];
const USE_THIS_VOICE: [u32; 2] = [655, 368];

struct Screen {
    connection: RustConnection,
}

impl Screen {
    /// Also points the library at `folder`, and puts there a file dialog that answers once `choice` exists.
    fn start(folder: &Path) -> Option<Self> {
        let mut xvfb = Command::new("Xvfb");
        // It ends with its last client. Killing it would make Xlib end this process if an editor is still closing.
        xvfb.args(["-displayfd", "1", "-screen", "0", "1900x1300x24", "-nolisten", "tcp", "-terminate"]);
        let mut server =
            Command::new("xdotool").arg("version").output().and_then(|_| xvfb.stdout(Stdio::piped()).spawn()).ok()?;
        let number = BufReader::new(server.stdout.take()?).lines().next()?.ok()?;
        let dialog = "#!/bin/sh\ncd \"$(dirname \"$0\")\"\necho >>opened\nwhile [ -e zenity ] && [ ! -e choice ]; do sleep 0.5; done\ncat choice\n";
        std::fs::write(folder.join("zenity"), dialog).ok()?;
        std::fs::set_permissions(folder.join("zenity"), PermissionsExt::from_mode(0o755)).ok()?;
        // SAFETY: this is the only test of its process, and no plugin is loaded yet.
        unsafe {
            std::env::set_var("DISPLAY", format!(":{number}"));
            std::env::set_var("XDG_DATA_HOME", folder);
            std::env::set_var("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={}/no-bus", folder.display()));
            std::env::set_var("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").ok()?));
        }
        Some(Self { connection: x11rb::connect(None).ok()?.0 })
    }
}

/// A plugin on a playing track.
struct Track<'a> {
    plugin: Plugin,
    screen: &'a Screen,
    window: Option<u32>,
    position: usize,
}

impl<'a> Track<'a> {
    fn new(screen: &'a Screen) -> Self {
        let mut plugin = Plugin::load().unwrap();
        plugin.activate(RATE, 1).unwrap();
        Self { plugin, screen, window: None, position: 0 }
    }

    fn open(&mut self, x: i16, scale: f64) -> GuiSize {
        let (handle, connection) = (self.plugin.handle(), &self.screen.connection);
        let gui: PluginGui = handle.get_extension().unwrap();
        gui.create(&handle, GuiConfiguration { api_type: GuiApiType::X11, is_floating: false }).unwrap();
        gui.set_scale(&handle, scale).unwrap();
        let (size, window, root) =
            (gui.get_size(&handle).unwrap(), connection.generate_id().unwrap(), connection.setup().roots[0].root);
        let (width, height) = (size.width as u16, size.height as u16);
        connection
            .create_window(
                0,
                window,
                root,
                x,
                0,
                width,
                height,
                0,
                WindowClass::INPUT_OUTPUT,
                0,
                &CreateWindowAux::new(),
            )
            .unwrap();
        connection.map_window(window).unwrap().check().unwrap();
        // SAFETY: the window outlives the editor.
        unsafe { gui.set_parent(&handle, Window::from_x11_handle(window.into())) }.unwrap();
        gui.show(&handle).unwrap();
        self.window = Some(window);
        size
    }

    fn resize(&mut self, width: u32, height: u32) {
        let handle = self.plugin.handle();
        let gui: PluginGui = handle.get_extension().unwrap();
        let frame = ConfigureWindowAux::new().width(width).height(height);
        self.screen.connection.configure_window(self.window.unwrap(), &frame).unwrap().check().unwrap();
        assert!(gui.can_resize(&handle) && gui.set_size(&handle, GuiSize { width, height }).is_ok());
    }

    fn close(&mut self) {
        if let Some(window) = self.window.take() {
            let handle = self.plugin.handle();
            handle.get_extension::<PluginGui>().unwrap().destroy(&handle);
            self.screen.connection.destroy_window(window).unwrap().check().unwrap();
        }
    }

    /// Plays on at about real-time pace.
    fn play(&mut self, audio: &[f32], seconds: f32) {
        for _ in 0..(seconds * 50.0) as usize {
            let block =
                audio.iter().cycle().skip(self.position % audio.len()).take(RATE as usize / 50).copied().collect();
            self.position += self.plugin.process(vec![block], &[480])[0].len();
            self.plugin.handle();
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    #[track_caller]
    fn play_until(&mut self, audio: &[f32], mut done: impl FnMut(&mut Self) -> bool) {
        assert!((0..600).any(|_| {
            self.play(audio, 0.1);
            done(self)
        }));
    }

    fn click(&self, [x, y]: [u32; 2]) {
        let steps = format!("mousemove --window {} {x} {y} sleep 0.03 click 1", self.window.unwrap());
        assert!(Command::new("xdotool").args(steps.split(' ')).status().unwrap().success());
    }

    /// Whether the project holds a voice.
    fn has_voice(&mut self) -> bool {
        self.plugin.save().unwrap().len() > 1_000
    }

    fn photograph(&mut self, audio: &[f32], name: &str) {
        if let Some(folder) = std::env::var_os("EARMARK_SCREENSHOTS") {
            self.play(audio, 1.0);
            let window = self.window.unwrap().to_string();
            assert!(
                Command::new("import")
                    .args(["-window", &window])
                    .arg(Path::new(&folder).join(format!("{name}.png")))
                    .status()
                    .unwrap()
                    .success()
            );
        }
    }
}

impl Drop for Track<'_> {
    fn drop(&mut self) {
        self.close();
    }
}

#[test]
fn editors_in_a_real_host() {
    let folder = tempfile::tempdir().unwrap();
    let Some(screen) = Screen::start(folder.path()) else {
        assert!(std::env::var_os("CI").is_none(), "Xvfb and xdotool are needed");
        return eprintln!("skipped: Xvfb and xdotool are needed");
    };
    let scene = Scene::new(RATE, 8.0);
    two_editors_enroll_two_voices(&screen, &scene, folder.path());
    opengl_outlasts_the_closed_editors();
    the_editor_comes_and_goes_without_changing_the_audio(&screen, &scene);
    instances_are_removed_while_enrolling_and_with_the_dialog_open(&screen, &scene, folder.path());
}

fn two_editors_enroll_two_voices(screen: &Screen, scene: &Scene, folder: &Path) {
    let [mut first, mut second] = [Track::new(screen), Track::new(screen)];
    first.open(0, 1.0);
    second.open(840, 1.0);
    first.play(&[0.0], 2.0);
    first.photograph(&[0.0], "empty");
    first.click(LEARN);
    first.play(&scene.voices[0], 5.0);
    first.photograph(&scene.voices[0], "learning");
    first.play_until(&scene.voices[0], Track::has_voice);

    let clip = folder.join("Guest.flac");
    std::fs::copy(audio::enrollment("ljspeech"), &clip).unwrap();
    std::fs::write(folder.join("choice"), format!("{}\n", clip.display())).unwrap();
    second.click(FROM_A_FILE);
    second.play(&[0.0], 1.0);
    second.click(BROWSE);
    second.play(&[0.0], 1.0);
    second.photograph(&[0.0], "clip");
    second.play_until(&[0.0], |track| {
        track.click(USE_THIS_VOICE);
        track.has_voice()
    });
    std::fs::remove_file(folder.join("choice")).unwrap();

    for (index, track) in [&mut first, &mut second].into_iter().enumerate() {
        let marker = track.plugin.parameter("Voice edits").0;
        let marks = |event: &clack_host::events::UnknownEvent| {
            event.as_event::<ParamValueEvent>().is_some_and(|edit| edit.param_id() == Some(marker))
        };
        track.play_until(&[0.0], |track| track.plugin.reported.iter().any(marks));
        assert!(scene.gain_db(index, &track.plugin.render_mono(&scene.mixture)) > 6.0);
    }
    if std::env::var_os("EARMARK_SCREENSHOTS").is_some() {
        second.close();
        first.play(&scene.mixture, 6.0);
        first.photograph(&scene.mixture, "working");
        first.click(LIBRARY);
        first.photograph(&scene.mixture, "library");
        first.click(LIBRARY);
        first.plugin.restore(&project_with(b"EARMARK\0\x01")).unwrap();
        first.resize(720, 500);
        first.photograph(&scene.mixture, "error");
    }
}

/// Their threads may still be in its code.
fn opengl_outlasts_the_closed_editors() {
    std::thread::sleep(Duration::from_secs(1));
    let mapped = std::fs::read_to_string("/proc/self/maps").unwrap();
    assert!(mapped.contains("/libEGL.so") || mapped.contains("/libGL.so"));
}

fn the_editor_comes_and_goes_without_changing_the_audio(screen: &Screen, scene: &Scene) {
    let (mut track, voice) = (Track::new(screen), audio::profile("john"));
    track.plugin.restore(&project_with(&voice.to_bytes())).unwrap();
    let mut output = Vec::new();
    for (round, part) in scene.mixture.chunks(RATE as usize / 2).enumerate() {
        match round {
            _ if round % 2 == 1 => track.close(),
            12.. => assert_eq!(track.open(0, 2.0), GuiSize { width: 1_800, height: 1_200 }),
            _ => {
                track.open(0, 1.0);
                track.resize(900, 600);
            }
        }
        std::thread::sleep(Duration::from_millis(100));
        output.extend(track.plugin.process(vec![part.to_vec()], &[128]).remove(0));
    }
    assert!(output == Plugin::keeping(&voice, RATE, 1).unwrap().process(vec![scene.mixture.clone()], &[128])[0]);
    track.open(0, 2.0);
    track.photograph(&scene.mixture, "hidpi");
}

fn instances_are_removed_while_enrolling_and_with_the_dialog_open(screen: &Screen, scene: &Scene, folder: &Path) {
    let dialogs = || std::fs::read(folder.join("opened")).map_or(0, |lines| lines.len());
    for round in 0..200 {
        let (mut track, opened) = (Track::new(screen), dialogs());
        track.open(0, 1.0);
        if round % 10 == 0 {
            track.play(&scene.mixture, 0.3);
            track.click(FROM_A_FILE);
            track.play_until(&scene.mixture, |track| {
                track.click(BROWSE);
                dialogs() > opened
            });
        } else if round % 10 < 3 {
            // Learning has begun once the host is told that the project changes.
            track.play_until(&scene.mixture, |track| {
                let is_learning = !track.plugin.reported.is_empty();
                track.click(LEARN);
                is_learning
            });
        }
    }
}
