//! The exit status of a command that ran to its end.

#[derive(Clone, Copy)]
pub enum Status {
    Success = 0,
    Failure = 1,
    Rejected = 3,
}

impl Status {
    pub fn of(is_success: bool) -> Self {
        if is_success { Self::Success } else { Self::Failure }
    }
}
