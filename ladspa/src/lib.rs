//! Earmark as a LADSPA plugin. The ports are the controls, then the audio inputs, then the audio outputs.
//!
//! The `unsafe` here rests on the LADSPA contract: a handle comes from `instantiate`, is used by one
//! thread at a time, and its connected ports stay valid for the samples that `run` is given.

mod abi;

use abi::*;
use dsp_core::{Controls, Extractor, Library, Mode, Model, Output, Speaker, Voice};
use std::ffi::{CStr, c_char, c_int, c_ulong, c_void};
use std::ptr;

const CONTROL_PORTS: usize = 4;
const LATENCY_PORT: usize = 3;
/// Hosts may give one buffer to any input and any output, so the audio goes through a copy of this length.
const BLOCK: usize = 512;

const PLAIN: RangeHint = RangeHint { flags: 0, lower: 0.0, upper: 0.0 };
const SWITCH: RangeHint = RangeHint { flags: TOGGLED | DEFAULT_ZERO, lower: 0.0, upper: 1.0 };
const REDUCTION: RangeHint =
    RangeHint { flags: BOUNDED | DEFAULT_MAXIMUM, lower: 0.0, upper: Controls::FULL_REDUCTION_DB };

macro_rules! descriptor {
    ($id:literal, $label:literal, $name:literal, $($port:literal: $kind:ident),*) => {{
        const NAMES: &[*const c_char] = &[c"Reduction".as_ptr(), c"Removed".as_ptr(), c"Live".as_ptr(), c"latency".as_ptr(), $($port.as_ptr()),*];
        const KINDS: &[c_int] = &[CONTROL | INPUT, CONTROL | INPUT, CONTROL | INPUT, CONTROL | OUTPUT, $(AUDIO | $kind),*];
        descriptor($id, $label, $name, NAMES, KINDS)
    }};
}

static DESCRIPTORS: [Descriptor; 2] = [
    descriptor!(0x45_4101, c"earmark_mono", c"Earmark (mono)", c"Input": INPUT, c"Output": OUTPUT),
    descriptor!(0x45_4102, c"earmark_stereo", c"Earmark (stereo)", c"Input L": INPUT, c"Input R": INPUT, c"Output L": OUTPUT, c"Output R": OUTPUT),
];

const fn descriptor(
    id: c_ulong,
    label: &'static CStr,
    name: &'static CStr,
    names: &'static [*const c_char],
    kinds: &'static [c_int],
) -> Descriptor {
    const HINTS: &[RangeHint] = &[REDUCTION, SWITCH, SWITCH, PLAIN, PLAIN, PLAIN, PLAIN, PLAIN];
    Descriptor {
        unique_id: id,
        label: label.as_ptr(),
        properties: HARD_REAL_TIME,
        name: name.as_ptr(),
        maker: c"Earmark".as_ptr(),
        copyright: c"MIT".as_ptr(),
        port_count: kinds.len() as c_ulong,
        port_kinds: kinds.as_ptr(),
        port_names: names.as_ptr(),
        port_hints: HINTS.as_ptr(),
        implementation_data: ptr::null_mut(),
        instantiate,
        connect_port,
        activate,
        run,
        run_adding: None,
        set_run_adding_gain: None,
        deactivate: None,
        cleanup,
    }
}

/// The entry point that hosts look for.
#[unsafe(no_mangle)]
pub extern "C" fn ladspa_descriptor(index: c_ulong) -> Option<&'static Descriptor> {
    DESCRIPTORS.get(index as usize)
}

struct Instance {
    extractor: Extractor,
    ports: Vec<*mut f32>,
    blocks: [[f32; BLOCK]; 2],
}

impl Instance {
    fn new(rate: f64, channels: usize) -> dsp_core::Result<Self> {
        let profile = Library::from_environment().unwrap_or_else(|| Library::of_user()?.default_voice())?;
        let model = Model::shipped();
        let mut extractor = Extractor::new(model.clone(), rate, channels)?;
        extractor.swap_voice(&mut Voice::Enrolled(Speaker::new(&model, &profile)));
        Ok(Self { extractor, ports: vec![ptr::null_mut(); CONTROL_PORTS + 2 * channels], blocks: [[0.0; BLOCK]; 2] })
    }
}

unsafe extern "C" fn instantiate(descriptor: *const Descriptor, rate: c_ulong) -> *mut c_void {
    // SAFETY: the host passes one of `DESCRIPTORS`.
    let channels = (unsafe { (*descriptor).port_count } as usize - CONTROL_PORTS) / 2;
    let instance = Instance::new(rate as f64, channels).inspect_err(|error| eprintln!("Earmark cannot start: {error}"));
    instance.map_or(ptr::null_mut(), |instance| Box::into_raw(Box::new(instance)).cast())
}

unsafe extern "C" fn connect_port(handle: *mut c_void, port: c_ulong, location: *mut f32) {
    // SAFETY: see the module's contract.
    if let Some(port) = unsafe { &mut *handle.cast::<Instance>() }.ports.get_mut(port as usize) {
        *port = location;
    }
}

unsafe extern "C" fn activate(handle: *mut c_void) {
    // SAFETY: see the module's contract.
    unsafe { &mut *handle.cast::<Instance>() }.extractor.reset();
}

unsafe extern "C" fn run(handle: *mut c_void, samples: c_ulong) {
    // SAFETY: see the module's contract.
    let Instance { extractor, ports, blocks } = unsafe { &mut *handle.cast() };
    // SAFETY: a control port is null or points at one float.
    let control = |port: usize| unsafe { ports[port].as_ref() }.copied();
    let is_on = |port: usize| control(port).is_some_and(|value| value > 0.0);
    extractor.set_controls(Controls {
        reduction_db: control(0).unwrap_or(Controls::FULL_REDUCTION_DB),
        output: if is_on(1) { Output::Removed } else { Output::Voice },
        mode: if is_on(2) { Mode::Live } else { Mode::Studio },
        ..Controls::default()
    });
    // SAFETY: as above.
    if let Some(latency) = unsafe { ports[LATENCY_PORT].as_mut() } {
        *latency = extractor.latency() as f32;
    }

    let (inputs, outputs) = ports[CONTROL_PORTS..].split_at(extractor.channels());
    for start in (0..samples as usize).step_by(BLOCK) {
        let count = BLOCK.min(samples as usize - start);
        let mut channels = blocks.each_mut().map(|block| &mut block[..count]);
        for (channel, input) in channels.iter_mut().zip(inputs) {
            // SAFETY: a connected audio port holds `samples` floats, and is not our own block.
            if input.is_null() {
                channel.fill(0.0)
            } else {
                unsafe { input.add(start).copy_to_nonoverlapping(channel.as_mut_ptr(), count) }
            }
        }
        extractor.process(&mut channels[..inputs.len()]);
        for (channel, output) in channels.iter().zip(outputs).filter(|(_, output)| !output.is_null()) {
            // SAFETY: as above.
            unsafe { output.add(start).copy_from_nonoverlapping(channel.as_ptr(), count) };
        }
    }
}

unsafe extern "C" fn cleanup(handle: *mut c_void) {
    // PipeWire also cleans up after an instance that refused to start.
    if !handle.is_null() {
        // SAFETY: the handle came from `Box::into_raw`, and the host does not use it again.
        drop(unsafe { Box::from_raw(handle.cast::<Instance>()) });
    }
}
