//! Keeps the system's OpenGL libraries loaded.

/// Each window unloads them as its thread ends, and nobody waits for that. Another window's thread may then still be
/// in their thread-exit code, which would crash the host. Call this while a window has them open.
pub fn pin_libraries() {
    for name in [c"libEGL.so.1", c"libGL.so.1"] {
        // SAFETY: with `RTLD_NOLOAD` nothing is loaded or run. The handle is never closed.
        unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE) };
    }
}
