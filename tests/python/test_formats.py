"""Recordings as people have them give the result of the clean WAV, aligned with it, or a clear error."""

import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile
from products import JOHN, earmark, extracted, ffmpeg, mixture, needs, read, si_sdr, voices

pytestmark = needs("ffmpeg")
VIDEO = "-f lavfi -i color=size=64x64:rate=5:duration=5 -c:v mpeg4"
LOSSLESS = {
    "s16.wav": ("-c:a pcm_s16le", "PCM_16"),
    "extensible.WAV": ("-c:a pcm_s24le", "PCM_24"),
    "s32.wav": ("-c:a pcm_s32le", "PCM_32"),
    "float.wav": ("-c:a pcm_f32le", "FLOAT"),
    "double.wav": ("-c:a pcm_f64le", "DOUBLE"),
    "broadcast.wav": ("-write_bext 1 -metadata description=take -c:a pcm_s24le", "PCM_24"),
    "rf64.wav": ("-rf64 always", "PCM_16"),
    "a.aiff": ("", "PCM_16"),
    "a24.aif": ("-c:a pcm_s24be", "PCM_24"),
    "a.caf": ("", "PCM_16"),
    "alac.caf": ("-c:a alac -sample_fmt s16p", "PCM_16"),
    "a.flac": ("", "PCM_16"),
    "a24.flac": ("-sample_fmt s32", "PCM_24"),
    "alac.m4a": ("-c:a alac -sample_fmt s16p", "PCM_16"),
    "flac.mkv": (f"{VIDEO} -c:a flac", "PCM_16"),
    "flac named.mp3": ("-f flac", "PCM_16"),
    "-ünï 語 no extension": ("-f wav", "PCM_16"),
}
LOSSY = {
    "u8.wav": "-c:a pcm_u8",
    "a.mp3": "-b:a 128k -metadata title=Take",
    "a.m4a": "-b:a 160k",
    "a.ogg": "-c:a libvorbis -q 6",
    "discord.ogg": "-c:a libopus -b:a 96k",
    "whatsapp.opus": "-application voip -b:a 32k",
    "a.webm": "-c:a libopus",
    "opus.mp4": "-c:a libopus",
    "video.mp4": f"{VIDEO} -b:a 160k",
    "video.mov": f"{VIDEO} -b:a 160k",
    "video.mkv": f"{VIDEO} -c:a libopus",
}


def clean(channels=1):
    soundfile.write("clean.wav", np.stack([mixture(), -0.5 * mixture()][:channels], axis=1), 48_000)
    return read("clean.wav")


def convert(options, name):
    ffmpeg("-i", "clean.wav", *options.split(), f"./{name}")
    earmark("extract", f"./{name}", "--voice", JOHN, "-o", "out.wav")
    return read("out.wav")


@pytest.mark.parametrize("name", LOSSLESS)
def test_lossless_files_give_the_same_result_at_their_own_depth(name):
    expected = extracted(clean(2))
    assert np.allclose(convert(LOSSLESS[name][0], name), expected, atol=2**-15)
    assert soundfile.info("out.wav").subtype == LOSSLESS[name][1]


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("name", LOSSY)
def test_lossy_files_are_aligned_and_enroll(name, channels):
    expected, output = extracted(clean(channels)), convert(LOSSY[name], name)
    if name == "whatsapp.opus":
        # Opus for speech does not keep the waveform, so the reference is what libopus makes of the file.
        ffmpeg("-c:a", "libopus", "-i", name, "decoded.wav")
        expected = extracted(read("decoded.wav"))
    # Matroska's reader does not pass on how much of the last packet is padding.
    assert 0 <= len(output) - len(expected) <= (960 if name.endswith(("mkv", "webm")) else 0)
    likeness = {lag: si_sdr(np.roll(output[: len(expected)], lag, axis=0), expected) for lag in (-2, 0, 2)}
    assert likeness[0] > max(12, likeness[-2], likeness[2])
    if channels == 1:
        ffmpeg("-i", JOHN, *LOSSY[name].split(), name)
        assert si_sdr(extracted(mixture(), voice=name), voices()[0]) > si_sdr(mixture(), voices()[0]) + 5


@pytest.mark.parametrize("stated", [0, 20_000, 2**31, 2**32 - 1])
def test_a_crashed_recorders_header_loses_nothing(stated):
    expected, whole = extracted(clean(2)), Path("clean.wav").read_bytes()
    size = struct.pack("<I", stated)
    Path("crashed.wav").write_bytes(whole[:4] + size + whole[8:40] + size + whole[44:] + b"\1")
    earmark("extract", "crashed.wav", "--voice", JOHN, "-o", "out.wav")
    assert np.allclose(read("out.wav"), expected, atol=2**-15)


@pytest.mark.parametrize("options", ["", "-write_xing 0 -q:a 2"])
def test_joined_mp3_files_are_read_to_the_end(options):
    length = len(clean())
    ffmpeg("-i", "clean.wav", *options.split(), "a.mp3")
    Path("joined.mp3").write_bytes(2 * Path("a.mp3").read_bytes())
    earmark("extract", "joined.mp3", "--voice", JOHN, "-o", "out.wav")
    assert len(read("out.wav")) == pytest.approx(2 * length, abs=4_000)


def test_surround_opus_keeps_its_channels():
    clean()
    assert np.flatnonzero(convert("-ac 6", "a.opus").std(axis=0) > 1e-3).tolist() == [2]


def test_chunks_after_the_audio_are_not_audio():
    length = len(clean())
    with Path("clean.wav").open("ab") as file:
        file.write(b"iXML" + struct.pack("<I", 400) + b"x" * 400)
    earmark("extract", "clean.wav", "--voice", JOHN, "-o", "out.flac")
    assert len(read("out.flac")) == length


def test_apples_gapless_tag_is_honoured():
    expected = extracted(clean())
    tag = f"iTunSMPB= 00000000 00000400 00000000 {len(expected):016X}"
    ffmpeg("-i", "clean.wav", "-use_editlist", "0", "-movflags", "use_metadata_tags", "-metadata", tag, "plain.m4a")
    value = tag.split("=")[1].encode()

    def box(name, body):
        return struct.pack(">I", 8 + len(body)) + name + body

    item = (
        box(b"mean", bytes(4) + b"com.apple.iTunes")
        + box(b"name", bytes(4) + b"iTunSMPB")
        + box(b"data", b"\0\0\0\1" + bytes(4) + value)
    )
    whole = Path("plain.m4a").read_bytes()
    movie, tags = whole.rindex(b"moov") - 4, whole.rindex(b"udta") - 4
    user_data = box(b"udta", box(b"meta", bytes(4) + box(b"ilst", box(b"----", item))))
    Path("apple.m4a").write_bytes(whole[:movie] + box(b"moov", whole[movie + 8 : tags] + user_data))
    earmark("extract", "apple.m4a", "--voice", JOHN, "-o", "out.wav")
    assert si_sdr(read("out.wav"), expected) > 12


@pytest.mark.parametrize(
    ("name", "options", "spoil", "cause"),
    [
        ("a.wav", "", lambda _: b"", "empty"),
        ("a.wav", "", lambda _: b"not audio at all" * 99, "not audio"),
        ("a.wav", "", lambda whole: whole[:78], "no samples"),
        ("a.flac", "", lambda whole: whole[: len(whole) // 2], "cut short"),
        ("a.flac", "", lambda whole: whole[:90_000] + bytes(500) + whole[90_500:], "damaged"),
        ("a.opus", "", lambda whole: whole[:20_000] + bytes(500) + whole[20_500:], "damaged"),
        ("a.m4a", "", lambda whole: whole[: len(whole) // 2], "unreadable"),
        ("a.mkv", f"{VIDEO} -an", bytes, "no audio track"),
        ("a.mkv", "-c:a ac3", bytes, "cannot decode"),
        ("a.wav", "-ar 384000", bytes, "384000 Hz"),
    ],
)
def test_a_bad_file_names_the_cause_and_leaves_nothing(name, options, spoil, cause):
    clean()
    ffmpeg("-i", "clean.wav", *options.split(), name)
    Path(name).write_bytes(spoil(Path(name).read_bytes()))
    assert name in earmark("extract", name, "--voice", JOHN, "-o", "out.wav", fails_with=cause).stderr.decode()
    assert {path.name for path in Path().iterdir()} == {"clean.wav", name}


def test_pipes_to_and_from_ffmpeg():
    expected = extracted(clean(2))
    piped = earmark(
        "extract", "-", "--voice", JOHN, "-o", "-", input=ffmpeg("-i", "clean.wav", "-f", "wav", "-")
    ).stdout
    ffmpeg("-i", "-", "out.flac", input=piped)
    assert np.allclose(read("out.flac"), expected, atol=2**-15)
