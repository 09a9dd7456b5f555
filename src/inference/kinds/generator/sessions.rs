//! Runs the encoder once, then the decoder a step at a time. The caches stay on the device.

use anyhow::{Context, Result, ensure};
use ort::memory::MemoryInfo;
use ort::session::{IoBinding, Session};
use ort::value::{DynValue, Tensor};

use super::lexicon::Lexicon;
use crate::runtime::{Place, Runtime};

/// Inputs are padded to a multiple of this. That makes batches larger, and as a batch on a CPU
/// holds only inputs that are padded alike, a result's batch changes only its rounding.
pub const LENGTH_STEP: usize = 4;
const MASKED: f32 = -1e9;

pub struct Sessions {
    encoder: Session,
    decoder: Session,
    device: MemoryInfo<'static>,
    cache_names: Vec<(String, String)>,
}

impl Sessions {
    pub fn open(runtime: &Runtime, [encoder, decoder]: [&[u8]; 2], place: &Place) -> Result<Self> {
        // TensorRT would use fp16, in which T5 overflows, and rebuild for every length of the cache.
        let place = &place.uncompiled();
        let encoder = runtime.session(encoder, None, place)?;
        Ok(Self {
            cache_names: (0..encoder.outputs().len()).map(|n| (format!("past.{n}"), format!("cache.{n}"))).collect(),
            encoder,
            decoder: runtime.session(decoder, None, place)?,
            device: place.own_memory()?,
        })
    }

    /// At each step `choose` is given the unfinished inputs' indices and their states. It answers
    /// with each one's next token, or with `None`, which takes that one out of the batch.
    pub fn unroll(
        &mut self,
        lexicon: &Lexicon,
        inputs: &[&[u32]],
        most_steps: usize,
        mut choose: impl FnMut(&[usize], &[f32]) -> Vec<Option<u32>>,
    ) -> Result<()> {
        let mut caches = self.encode(lexicon, inputs)?;
        let mut unfinished: Vec<usize> = (0..inputs.len()).collect();
        let mut going_on: Vec<(usize, u32)> = unfinished.iter().map(|&row| (row, lexicon.wording.start)).collect();
        for _ in 0..most_steps {
            let states = self.step(lexicon, &going_on, &mut caches)?;
            let chosen = choose(&unfinished, &states).into_iter().enumerate();
            going_on = chosen.filter_map(|(row, id)| Some((row, id?))).collect();
            unfinished = going_on.iter().map(|&(row, _)| unfinished[row]).collect();
            if unfinished.is_empty() {
                break;
            }
        }
        Ok(())
    }

    fn encode(&mut self, lexicon: &Lexicon, inputs: &[&[u32]]) -> Result<Vec<DynValue>> {
        let length = inputs.iter().map(|ids| ids.len()).max().unwrap_or(0).next_multiple_of(LENGTH_STEP);
        let mut words = vec![0.0; inputs.len() * length * lexicon.width];
        let mut mask = vec![MASKED; inputs.len() * length];
        for (row, ids) in inputs.iter().enumerate() {
            mask[row * length..][..ids.len()].fill(0.0);
            let vectors = words[row * length * lexicon.width..].chunks_exact_mut(lexicon.width);
            ids.iter().zip(vectors).for_each(|(&id, vector)| lexicon.look_up(id, vector));
        }
        let mut binding = self.binding(&self.encoder)?;
        binding.bind_input("words", &Tensor::from_array(([inputs.len(), length, lexicon.width], words))?)?;
        binding.bind_input("mask", &Tensor::from_array(([inputs.len(), length], mask))?)?;
        let mut outputs = self.encoder.run_binding(&binding)?;
        self.cache_names.iter().map(|(_, name)| outputs.remove(name).context("the encoder gave no cache")).collect()
    }

    /// `going_on` holds the rows of the caches that stay, each with its last token.
    fn step(&mut self, lexicon: &Lexicon, going_on: &[(usize, u32)], caches: &mut [DynValue]) -> Result<Vec<f32>> {
        let (rows, width) = (going_on.len(), lexicon.width);
        let mut words = vec![0.0; rows * width];
        going_on.iter().zip(words.chunks_exact_mut(width)).for_each(|(&(_, id), vector)| lexicon.look_up(id, vector));
        let kept: Vec<i64> = going_on.iter().map(|&(row, _)| row as i64).collect();
        let mut binding = self.binding(&self.decoder)?;
        binding.bind_output_to_device("state", &MemoryInfo::default())?;
        binding.bind_input("words", &Tensor::from_array(([rows, 1, width], words))?)?;
        binding.bind_input("rows", &Tensor::from_array(([rows], kept))?)?;
        for ((name, _), cache) in self.cache_names.iter().zip(&*caches) {
            binding.bind_input(name, cache)?;
        }
        let mut outputs = self.decoder.run_binding(&binding)?;
        for ((_, name), cache) in self.cache_names.iter().zip(caches) {
            *cache = outputs.remove(name).context("the decoder gave no cache")?;
        }
        let (_, states) = outputs.get("state").context("the decoder gave no state")?.try_extract_tensor::<f32>()?;
        ensure!(states.len() == rows * width, "the decoder's state has the wrong shape");
        ensure!(states.iter().all(|value| value.is_finite()), "the model gave a score that is not a number");
        Ok(states.to_vec())
    }

    /// A binding would write into the outputs of its last run, whose shapes no longer fit.
    fn binding(&self, session: &Session) -> Result<IoBinding> {
        let mut binding = session.create_binding()?;
        for (_, name) in &self.cache_names {
            binding.bind_output_to_device(name, &self.device)?;
        }
        Ok(binding)
    }
}
