//! Makes labelled data in one language from labelled data in another, by the methods of Zhang et
//! al. (EMNLP 2021): alignment-free label projection, and aspect code-switching.

mod marks;
pub mod projection;
pub mod switching;
pub mod translation;

pub use marks::DEFAULT_MARKS;
