//! The structures and constants of LADSPA 1.1.

use std::ffi::{c_char, c_int, c_ulong, c_void};

pub const HARD_REAL_TIME: c_int = 0x4;

pub const INPUT: c_int = 0x1;
pub const OUTPUT: c_int = 0x2;
pub const CONTROL: c_int = 0x4;
pub const AUDIO: c_int = 0x8;

pub const BOUNDED: c_int = 0x1 | 0x2;
pub const TOGGLED: c_int = 0x4;
pub const DEFAULT_MAXIMUM: c_int = 0x140;
pub const DEFAULT_ZERO: c_int = 0x200;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct RangeHint {
    pub flags: c_int,
    pub lower: f32,
    pub upper: f32,
}

#[repr(C)]
pub struct Descriptor {
    pub unique_id: c_ulong,
    pub label: *const c_char,
    pub properties: c_int,
    pub name: *const c_char,
    pub maker: *const c_char,
    pub copyright: *const c_char,
    pub port_count: c_ulong,
    pub port_kinds: *const c_int,
    pub port_names: *const *const c_char,
    pub port_hints: *const RangeHint,
    pub implementation_data: *mut c_void,
    pub instantiate: unsafe extern "C" fn(*const Descriptor, c_ulong) -> *mut c_void,
    pub connect_port: unsafe extern "C" fn(*mut c_void, c_ulong, *mut f32),
    pub activate: unsafe extern "C" fn(*mut c_void),
    pub run: unsafe extern "C" fn(*mut c_void, c_ulong),
    pub run_adding: Option<unsafe extern "C" fn(*mut c_void, c_ulong)>,
    pub set_run_adding_gain: Option<unsafe extern "C" fn(*mut c_void, f32)>,
    pub deactivate: Option<unsafe extern "C" fn(*mut c_void)>,
    pub cleanup: unsafe extern "C" fn(*mut c_void),
}

// SAFETY: a descriptor points only at constants, and nobody writes to it.
unsafe impl Sync for Descriptor {}
