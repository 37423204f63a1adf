//! What the audio thread tells the display, while the editor is open.

use dsp_core::{Extractor, Frame};
use rtrb::{Consumer, Producer, RingBuffer};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

/// Half a second; a display that falls further behind loses frames.
const QUEUED_FRAMES: usize = 32;

pub struct Column {
    /// Each bin's power and the gain that it was given.
    pub bins: [(f32, f32); Frame::BINS],
    pub activity: f32,
}

/// The input's and the output's peak since the display last looked, as bits, which order as positive floats do.
type Peaks = Arc<[AtomicU32; 2]>;

pub struct MonitorFeed {
    columns: Producer<Column>,
    peaks: Peaks,
}

pub struct Monitor {
    pub columns: Consumer<Column>,
    peaks: Peaks,
}

pub fn channel() -> (MonitorFeed, Monitor) {
    let ((producer, consumer), peaks) = (RingBuffer::new(QUEUED_FRAMES), Peaks::default());
    (MonitorFeed { columns: producer, peaks: peaks.clone() }, Monitor { columns: consumer, peaks })
}

impl MonitorFeed {
    /// Processes a block, and passes on what happened to it.
    pub fn watch(&mut self, extractor: &mut Extractor, channels: &mut [&mut [f32]]) {
        self.note_peak(0, channels);
        extractor.process_and_report(channels, |frame| {
            let mut column = Column { bins: [(0.0, 0.0); Frame::BINS], activity: frame.activity };
            column.bins.iter_mut().zip(frame.bins()).for_each(|(out, bin)| *out = bin);
            _ = self.columns.push(column);
        });
        self.note_peak(1, channels);
    }

    fn note_peak(&self, meter: usize, channels: &[&mut [f32]]) {
        let peak = channels.iter().flat_map(|channel| channel.iter()).fold(0.0, |peak, sample| sample.abs().max(peak));
        self.peaks[meter].fetch_max(peak.to_bits(), Ordering::Relaxed);
    }
}

impl Monitor {
    pub fn take_peaks(&self) -> [f32; 2] {
        self.peaks.each_ref().map(|peak| f32::from_bits(peak.swap(0, Ordering::Relaxed)))
    }
}
