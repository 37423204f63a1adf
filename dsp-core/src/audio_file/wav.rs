//! Presents RF64, and WAV whose header was never finished, as a WAV stream that simply runs to its end.

use std::io::{self, Cursor, Read, Seek, SeekFrom};

/// What streaming writers put where a length is not known.
const UNKNOWN: [u8; 4] = [0xFF; 4];

/// The file as a stream, and the number of its frames, if it is such a WAV file of PCM samples.
pub fn as_stream<F: Read + Seek>(file: &mut F) -> io::Result<Option<(Vec<u8>, u64, u64)>> {
    let size = file.seek(SeekFrom::End(0))?;
    let Some(header) = read_at::<12>(file, 0) else { return Ok(None) };
    if !matches!(&header[..4], b"RIFF" | b"RF64" | b"BW64") || &header[8..] != b"WAVE" {
        return Ok(None);
    }
    let (mut position, mut format, mut long_length) = (12, Vec::new(), None);
    while let Some((id, length)) = chunk_at(file, position) {
        position += 8;
        match &id {
            b"ds64" => long_length = read_at(file, position + 8).map(u64::from_le_bytes),
            b"fmt " => _ = file.take(length.min(1024)).read_to_end(&mut format)?,
            b"data" if format.len() >= 16 => {
                let stated =
                    long_length.filter(|_| length == u64::from(u32::MAX)).unwrap_or(length).min(size - position);
                let length = if ends_data(file, position + stated, size) { stated } else { size - position };
                let frame = u64::from(u16::from_le_bytes([format[12], format[13]])).max(1);
                format.resize(format.len().next_multiple_of(2), 0);
                let header = [
                    b"RIFF",
                    &UNKNOWN[..],
                    b"WAVEfmt ",
                    &(format.len() as u32).to_le_bytes(),
                    &format,
                    b"data",
                    &UNKNOWN,
                ]
                .concat();
                file.seek(SeekFrom::Start(position))?;
                return Ok(Some((header, length / frame * frame, length / frame)));
            }
            _ => {}
        }
        position += length.next_multiple_of(2);
    }
    Ok(None)
}

/// Joins what [`as_stream`] returned to the file.
pub fn joined(header: Vec<u8>, file: impl Read, length: u64) -> impl Read {
    Cursor::new(header).chain(file.take(length))
}

/// Whether the file ends or a chunk or tag starts here. If not, the recorder wrote on after its last header.
fn ends_data(file: &mut (impl Read + Seek), end: u64, size: u64) -> bool {
    [end, end.next_multiple_of(2)].into_iter().any(|at| {
        chunk_at(file, at).is_none_or(|(id, length)| {
            let is_chunk =
                id.iter().all(|byte| byte.is_ascii_alphanumeric() || b" _-".contains(byte)) && at + length <= size;
            is_chunk || id.starts_with(b"ID3") || id.starts_with(b"TAG") || &id == b"LIST"
        })
    })
}

fn chunk_at(file: &mut (impl Read + Seek), position: u64) -> Option<([u8; 4], u64)> {
    let [a, b, c, d, length @ ..] = read_at::<8>(file, position)?;
    Some(([a, b, c, d], u32::from_le_bytes(length).into()))
}

pub fn read_at<const N: usize>(file: &mut (impl Read + Seek), position: u64) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    file.seek(SeekFrom::Start(position)).and_then(|_| file.read_exact(&mut bytes)).ok().map(|()| bytes)
}
