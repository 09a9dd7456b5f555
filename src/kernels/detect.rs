//! Chooses among the instruction sets that the CPU has.

use crate::isa::Isa;

impl Isa {
    /// The fastest one whose products come out exactly right here.
    pub fn best() -> Option<Self> {
        Self::detected().into_iter().find(|isa| isa.multiplier.is_exact(31, 131, 1))
    }

    pub(crate) fn detected() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        return crate::x86::detected();
        #[cfg(target_arch = "aarch64")]
        return crate::arm::detected();
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        Vec::new()
    }
}
