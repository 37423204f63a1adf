//! An MP4 track's edit list, which says how much of AAC's start is only the encoder's delay.
//! Symphonia parses it but does not pass it on.

use super::wav::read_at;
use std::fs::File;
use std::ops::Range;

pub struct Edit {
    pub track: u32,
    /// In the track's time scale.
    pub start: u64,
    /// The length rounded up, in seconds; none if the file was still being written.
    pub seconds: Option<f64>,
}

/// The edits of all tracks that have one; nothing for other kinds of file.
pub fn edits(file: &mut File, size: u64) -> Vec<Edit> {
    if read_at(file, 4) != Some(*b"ftyp") {
        return Vec::new();
    }
    let Some(movie) = boxes(file, 0..size, b"moov").pop() else { return Vec::new() };
    boxes(file, movie.clone(), b"trak").into_iter().filter_map(|track| edit(file, movie.clone(), track)).collect()
}

fn edit(file: &mut File, movie: Range<u64>, track: Range<u64>) -> Option<Edit> {
    let (ticks_per_second, id) = (after_dates(file, movie, b"mvhd")?, after_dates(file, track.clone(), b"tkhd")?);
    let container = boxes(file, track, b"edts").pop()?;
    let list = boxes(file, container, b"elst").pop()?;
    let width = field_width(file, list.start)?;
    let entries = (list.start + 8..list.end).step_by(2 * width as usize + 4).take(16);
    let mut entries: Vec<_> =
        entries.filter_map(|at| Some((number(file, at, width)?, number(file, at + width, width)?))).collect();
    // An entry that starts at -1 only delays the track.
    entries.retain(|&(_, start)| start != u64::MAX >> (64 - 8 * width));
    let &(ticks, start) = entries.first()?;
    let seconds = (ticks > 0 && entries.len() == 1).then(|| ticks as f64 / ticks_per_second as f64);
    Some(Edit { track: id as u32, start, seconds })
}

/// The field that follows a header's version and two dates.
fn after_dates(file: &mut File, parent: Range<u64>, name: &[u8; 4]) -> Option<u64> {
    let header = boxes(file, parent, name).pop()?.start;
    let width = field_width(file, header)?;
    number(file, header + 4 + 2 * width, 4)
}

fn field_width(file: &mut File, start: u64) -> Option<u64> {
    read_at(file, start).map(|[version]| if version == 1 { 8 } else { 4 })
}

fn number(file: &mut File, at: u64, width: u64) -> Option<u64> {
    if width == 8 {
        read_at(file, at).map(u64::from_be_bytes)
    } else {
        read_at(file, at).map(|bytes| u32::from_be_bytes(bytes).into())
    }
}

/// The contents of the boxes of one name in `parent`.
fn boxes(file: &mut File, parent: Range<u64>, name: &[u8; 4]) -> Vec<Range<u64>> {
    let (mut found, mut at) = (Vec::new(), parent.start);
    while at < parent.end
        && let Some(size) = number(file, at, 4)
    {
        let (header, size) = match size {
            0 => (8, parent.end - at),
            1 => (16, number(file, at + 8, 8).unwrap_or(0)),
            size => (8, size),
        };
        let end = at.saturating_add(size.max(header)).min(parent.end);
        if read_at(file, at + 4) == Some(*name) {
            found.push(at + header..end);
        }
        at = end;
    }
    found
}
