//! The fused layers, as an operator of ONNX Runtime.

use std::sync::Arc;

use aspectd_kernels::{Buffers, Isa, Layer};
use ort::operator::{
    BoxedKernel, ComputeContext, KernelContext, Operator, OperatorDomain, OperatorInput, OperatorOutput,
};
use ort::value::TensorElementType;
use prost::Message;

use super::pattern::{self, DOMAIN, OPERATOR};
use crate::runtime::onnx;

/// All workers share one copy of the weights.
#[derive(Clone)]
pub struct Layers {
    pub isa: Isa,
    layers: Arc<[Layer]>,
}

/// The layers, and the graph around them. The error says why this CPU or graph does not suit the kernels.
pub fn fuse(graph: &[u8]) -> Result<(Layers, Vec<u8>), &'static str> {
    const UNKNOWN: &str = "the kernels do not fit this graph";
    let isa = Isa::best().ok_or("the kernels need AVX2, or Arm's dot products")?;
    let mut model = onnx::Model::decode(graph).map_err(|_| UNKNOWN)?;
    let layers;
    (layers, model.graph) = pattern::split(&model.graph).ok_or(UNKNOWN)?;
    model.opsets.push(onnx::Opset { domain: DOMAIN.to_owned(), version: 1 });
    Ok((Layers { isa, layers: layers.into() }, model.encode_to_vec()))
}

impl Layers {
    /// The tokens a second that one core would reach if only the int8 products took time.
    pub fn limit(&self) -> f64 {
        self.isa.peak_rate() / self.layers.iter().map(Layer::operations).sum::<usize>() as f64
    }

    pub(crate) fn domain(&self) -> ort::Result<OperatorDomain> {
        OperatorDomain::new(DOMAIN)?.add(self.clone())
    }

    fn compute(&self, context: &ComputeContext, buffers: &mut Buffers) -> ort::Result<()> {
        let misfit = || ort::Error::new("the inputs do not fit the fused layers");
        let (input, positions) = (context.input(0)?.ok_or_else(misfit)?, context.input(1)?.ok_or_else(misfit)?);
        let ((shape, input), (_, positions)) = (input.try_extract_tensor()?, positions.try_extract_tensor::<i32>()?);
        if self.layers.iter().any(|layer| layer.width() * positions.len() != input.len()) {
            return Err(misfit());
        }
        let lengths: Vec<_> = positions.chunk_by(|_, &next| next != 0).map(<[i32]>::len).collect();
        let mut output = context.output(0, shape.clone())?.ok_or_else(misfit)?;
        let (_, hidden) = output.try_extract_tensor_mut::<f32>()?;
        hidden.copy_from_slice(input);
        self.layers.iter().for_each(|layer| self.isa.forward(layer, hidden, &lengths, buffers));
        Ok(())
    }
}

impl Operator for Layers {
    type Kernel<'attributes> = BoxedKernel<'attributes>;

    fn name(&self) -> &str {
        OPERATOR
    }

    fn inputs(&self) -> impl IntoIterator<Item = OperatorInput> {
        [TensorElementType::Float32, TensorElementType::Int32].map(OperatorInput::required)
    }

    fn outputs(&self) -> impl IntoIterator<Item = OperatorOutput> {
        [OperatorOutput::required(TensorElementType::Float32)]
    }

    fn create_kernel<'attributes>(&self, _: &KernelContext<'attributes>) -> ort::Result<Self::Kernel<'attributes>> {
        let (layers, mut buffers) = (self.clone(), Buffers::default());
        Ok(Box::new(move |context: &ComputeContext| layers.compute(context, &mut buffers)))
    }
}
