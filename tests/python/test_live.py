"""The LADSPA plugin in ffmpeg and PipeWire, and the standalone application on JACK, with servers of their own."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile
from products import JOHN, TARGET, earmark, extracted, ffmpeg, mixture, needs, read, si_sdr, voices
from scipy.signal import correlate

LADSPA, STANDALONE = TARGET / "bundled/earmark_ladspa.so", TARGET / "release/earmark-standalone"


@pytest.fixture
def start():
    """Starts programs that are stopped when the test ends."""
    with contextlib.ExitStack() as stack:

        def start(*command, stop=signal.SIGTERM, **options):
            process = stack.enter_context(subprocess.Popen(command, **options))
            stack.callback(process.send_signal, stop)
            return process

        yield start


def wait_until_printed(text, *command):
    deadline = time.monotonic() + 30
    while text not in (printed := subprocess.run(command, capture_output=True, text=True, check=False).stdout):
        assert time.monotonic() < deadline, printed
        time.sleep(0.1)


def choose_default_voice():
    earmark("enroll", JOHN, "--name", "Host")
    earmark("voices", "default", "Host")


def assert_keeps_john(recording):
    """Each second is aligned by itself, since a busy machine may drop a period."""
    seconds = voices()[0].reshape(-1, 48_000)
    starts = [correlate(recording, second, "valid").argmax() for second in seconds]
    heard = [si_sdr(recording[at : at + 48_000], second) for at, second in zip(starts, seconds, strict=True)]
    before = [si_sdr(mixed, second) for mixed, second in zip(mixture().reshape(-1, 48_000), seconds, strict=True)]
    assert np.median(np.subtract(heard, before)) > 5


@needs("ffmpeg")
@pytest.mark.parametrize(("label", "channels", "mode"), [("mono", 1, "studio"), ("stereo", 2, "live")])
def test_ffmpeg_gives_the_commands_samples(label, channels, mode, monkeypatch):
    if label == "mono":
        monkeypatch.setenv("EARMARK_VOICE", str(JOHN))
    else:
        choose_default_voice()
    expected = extracted(np.tile(mixture()[:, None], channels), 48_000, "--mode", mode)
    effect = f"ladspa=file={LADSPA}:plugin=earmark_{label}:controls=c2={int(mode == 'live')}:latency=1"
    ffmpeg("-i", "reference-in.wav", "-af", effect, "-c:a", "pcm_f32le", "out.wav")
    assert np.array_equal(read("out.wav")[:200_000], expected[:200_000])


@needs("ffmpeg")
@pytest.mark.parametrize(("voice", "cause"), [("", "no voice is chosen"), ("gone.wav", "gone.wav")])
def test_without_its_voice_the_plugin_refuses_to_start(voice, cause, monkeypatch, capfd):
    monkeypatch.setenv("EARMARK_VOICE", voice)
    with pytest.raises(subprocess.CalledProcessError):
        ffmpeg("-i", JOHN, "-af", f"ladspa=file={LADSPA}:plugin=earmark_mono", "out.wav")
    assert cause in capfd.readouterr().err


@needs("pipewire", "wireplumber", "pw-cat", "dbus-daemon")
def test_pipewire_offers_a_clean_microphone(start, monkeypatch):
    # A socket's path must be short.
    runtime = tempfile.TemporaryDirectory()
    monkeypatch.setenv("XDG_RUNTIME_DIR", runtime.name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(Path("config").absolute()))
    bus = start(
        "dbus-daemon",
        "--session",
        "--print-address",
        f"--address=unix:dir={runtime.name}",
        stdout=subprocess.PIPE,
        text=True,
    )
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", bus.stdout.readline().strip())
    choose_default_voice()
    configuration = Path("earmark.conf").absolute()
    configuration.write_bytes(earmark("pipewire", "--plugin", LADSPA, "--source", "test_microphone").stdout)

    start("pipewire")
    wait_until_printed("Core", "pw-cli", "ls")
    start("wireplumber")
    speaker, microphone = (
        "media.class=Audio/Sink node.name=test_room",
        "media.class=Audio/Source node.name=test_microphone",
    )
    start("pw-loopback", "-c", "1", "-m", "[MONO]", f"--capture-props={speaker}", f"--playback-props={microphone}")
    wait_until_printed("test_microphone", "pw-link", "-o")
    start("pipewire", "-c", configuration)
    wait_until_printed("earmark_microphone", "pw-link", "-o")
    wait_until_printed("Earmark microphone", "wpctl", "status")

    soundfile.write("in.wav", np.pad(mixture(), 24_000), 48_000)
    recorder = start("pw-record", "--target=earmark_microphone", "--rate=48000", "--channels=1", "out.wav")
    wait_until_printed("pw-record", "pw-link", "-l")
    subprocess.run(["pw-play", "--target=test_room", "in.wav"], check=True, timeout=60)
    recorder.send_signal(signal.SIGINT)
    recorder.wait()
    assert_keeps_john(read("out.wav"))


@needs("jackd", "Xvfb", "xdotool", STANDALONE)
def test_the_standalone_application_runs_on_jack(start, monkeypatch):
    import jack

    screen = start("Xvfb", "-displayfd", "1", "-nolisten", "tcp", stdout=subprocess.PIPE, text=True)
    monkeypatch.setenv("DISPLAY", f":{screen.stdout.readline().strip()}")
    monkeypatch.setenv("JACK_DEFAULT_SERVER", f"earmark-test-{os.getpid()}")
    monkeypatch.setenv("JACK_NO_START_SERVER", "1")
    choose_default_voice()
    start("jackd", "--no-realtime", "--sync", "-d", "dummy", "-r", "48000", "-p", "2048")
    wait_until_printed("system:", "jack_lsp")
    start(STANDALONE, "--backend", "jack", stop=signal.SIGKILL)
    wait_until_printed("earmark:output_2", "jack_lsp")
    wait_until_printed("Earmark", "xdotool", "search", "--name", "Earmark", "getwindowname")

    blocks, heard = list(np.pad(mixture(), (24_000, 2_048 * 150 - 264_000)).reshape(-1, 2_048)), []
    with contextlib.closing(jack.Client("test")) as client:
        out, back = client.outports.register("out"), client.inports.register("back")

        @client.set_process_callback
        def process(_frames):
            out.get_array()[:] = blocks.pop(0) if blocks else 0
            heard.append(back.get_array().copy())

        client.activate()
        client.connect(out, "earmark:input_1")
        client.connect("earmark:output_1", back)
        deadline = time.monotonic() + 60
        while blocks and time.monotonic() < deadline:
            time.sleep(0.1)
        client.deactivate()
    assert_keeps_john(np.concatenate(heard))
