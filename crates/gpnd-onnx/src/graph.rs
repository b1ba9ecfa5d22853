//! Builds an ONNX graph from arithmetic on its values.

use super::proto::{self, Attribute, DOUBLE, FLOAT, INT64, Tensor};
use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Range, Sub};

#[derive(Default)]
pub(super) struct Builder(pub RefCell<proto::Graph>);

/// A tensor of the graph. Arithmetic with a number takes it to be `f64`.
#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    pub graph: &'a Builder,
    id: usize,
}

pub(super) enum Setting<'a> {
    Float(&'static str, f32),
    Int(&'static str, i64),
    Ints(&'static str, &'a [usize]),
}

pub(super) const INPUT: &str = "input";

impl Builder {
    /// The input of some `kind`, whose first axis, before `dims`, has any length.
    pub(super) fn input(&self, kind: i32, dims: &[usize]) -> Value<'_> {
        self.0.borrow_mut().input.push(batch_of(INPUT, kind, dims));
        Value { graph: self, id: 0 }
    }

    /// Makes an output of a value of some `kind`, with `dims` for each sample.
    pub(super) fn output(&self, name: &str, value: Value, kind: i32, dims: &[usize]) {
        let mut graph = self.0.borrow_mut();
        graph.node.push(proto::Node {
            input: vec![value.name()],
            output: vec![name.to_owned()],
            op_type: "Identity".to_owned(),
            attribute: Vec::new(),
        });
        graph.output.push(batch_of(name, kind, dims));
    }

    pub(super) fn float(&self, value: f32) -> Value<'_> {
        self.floats(vec![value], &[])
    }

    pub(super) fn vector(&self, values: &[f32]) -> Value<'_> {
        self.floats(values.into(), &[values.len()])
    }

    pub(super) fn floats(&self, float_data: Vec<f32>, dims: &[usize]) -> Value<'_> {
        self.constant(FLOAT, dims, |tensor| tensor.float_data = float_data)
    }

    pub(super) fn doubles(
        &self,
        values: impl IntoIterator<Item = f64>,
        dims: &[usize],
    ) -> Value<'_> {
        self.constant(DOUBLE, dims, |tensor| tensor.double_data.extend(values))
    }

    pub(super) fn ints(&self, values: &[i64]) -> Value<'_> {
        let dims = [values.len()];
        self.constant(INT64, &dims, |tensor| tensor.int64_data.extend(values))
    }

    fn constant(
        &self,
        data_type: i32,
        dims: &[usize],
        fill: impl FnOnce(&mut Tensor),
    ) -> Value<'_> {
        let value = self.fresh();
        let mut tensor = Tensor {
            name: value.name(),
            dims: signed(dims),
            data_type,
            ..Tensor::default()
        };
        fill(&mut tensor);
        self.0.borrow_mut().initializer.push(tensor);
        value
    }

    fn fresh(&self) -> Value<'_> {
        let graph = self.0.borrow();
        Value {
            graph: self,
            // Every other number is kept for a second output.
            id: 2 * (1 + graph.node.len() + graph.initializer.len()),
        }
    }
}

impl<'a> Value<'a> {
    fn name(self) -> String {
        if self.id == 0 {
            INPUT.to_owned()
        } else {
            format!("v{}", self.id)
        }
    }

    /// The operator, on this value and then the `others`.
    pub(super) fn op(self, operator: &str, others: &[Value], settings: &[Setting]) -> Self {
        let attribute = settings.iter().map(|setting| match *setting {
            Setting::Float(name, value) => Attribute {
                name: name.to_owned(),
                float: Some(value),
                kind: 1,
                ..Default::default()
            },
            Setting::Int(name, value) => Attribute {
                name: name.to_owned(),
                int: Some(value),
                kind: 2,
                ..Default::default()
            },
            Setting::Ints(name, values) => Attribute {
                name: name.to_owned(),
                ints: signed(values),
                kind: 7,
                ..Default::default()
            },
        });
        let result = self.graph.fresh();
        let others = others.iter().map(|other| other.name());
        let node = proto::Node {
            input: [self.name()].into_iter().chain(others).collect(),
            output: vec![result.name()],
            op_type: operator.to_owned(),
            attribute: attribute.collect(),
        };
        self.graph.0.borrow_mut().node.push(node);
        result
    }

    /// The `count` smallest along the second axis, in ascending order, and their positions.
    pub(super) fn smallest(self, count: usize) -> (Self, Self) {
        let settings = [Setting::Int("axis", 1), Setting::Int("largest", 0)];
        let values = self.op("TopK", &[self.graph.ints(&[count as i64])], &settings);
        let positions = Self {
            id: values.id + 1,
            ..values
        };
        if let Some(node) = self.graph.0.borrow_mut().node.last_mut() {
            node.output.push(positions.name());
        }
        (values, positions)
    }

    /// The `count` largest along the second axis, in descending order, and their positions.
    pub(super) fn largest(self, count: usize) -> (Self, Self) {
        let (values, positions) = self.apply("Neg").smallest(count);
        (values.apply("Neg"), positions)
    }

    /// The greater of each value and a number in `f32`.
    pub(super) fn at_least(self, least: f32) -> Self {
        self.op("Max", &[self.graph.float(least)], &[])
    }

    /// From `(N, M, D)` rows, each sample's at its `(N, K)` `positions`.
    pub(super) fn rows_at(self, positions: Self) -> Self {
        let positions = positions.op("Unsqueeze", &[self.graph.ints(&[2])], &[]);
        self.op("GatherND", &[positions], &[Setting::Int("batch_dims", 1)])
    }

    /// Applies `matrices` that take a column and a row to their new lengths to `(N, H, W)` maps.
    pub(super) fn resampled(self, matrices: [Self; 2]) -> Self {
        let [down, across] = matrices;
        let turned = |maps: Self| maps.transposed(&[0, 2, 1]);
        turned(turned(self.times(across)).times(down))
    }

    /// A run of the second axis.
    pub(super) fn slice(self, span: Range<usize>) -> Self {
        let bounds = [span.start, span.end, 1].map(|bound| self.graph.ints(&[bound as i64]));
        self.op("Slice", &bounds, &[])
    }

    pub(super) fn times(self, matrix: Self) -> Self {
        self.op("MatMul", &[matrix], &[])
    }

    /// The dot products, along the last axis, with each of a matrix's `count` `rows`.
    pub(super) fn products(self, rows: &[f32], count: usize) -> Self {
        let dim = rows.len() / count;
        let columns = (0..dim).flat_map(|axis| rows[axis..].iter().step_by(dim).copied());
        self.times(self.graph.floats(columns.collect(), &[dim, count]))
    }

    pub(super) fn transposed(self, order: &[usize]) -> Self {
        self.op("Transpose", &[], &[Setting::Ints("perm", order)])
    }

    /// The entries at these positions along `axis`.
    pub(super) fn gather(self, axis: i64, positions: impl Iterator<Item = usize>) -> Self {
        let positions: Vec<_> = positions.map(|at| at as i64).collect();
        let settings = [Setting::Int("axis", axis)];
        self.op("Gather", &[self.graph.ints(&positions)], &settings)
    }

    /// Gives the axes after the first these lengths, and the first whatever is left.
    pub(super) fn batches(self, dims: &[usize]) -> Self {
        let dims = [vec![-1], signed(dims)].concat();
        self.op("Reshape", &[self.graph.ints(&dims)], &[])
    }

    pub(super) fn apply(self, operator: &str) -> Self {
        self.op(operator, &[], &[])
    }

    /// The operator, on this value and a number.
    pub(super) fn with(self, operator: &str, number: f64) -> Self {
        self.op(operator, &[self.graph.doubles([number], &[])], &[])
    }

    pub(super) fn cast(self, kind: i32) -> Self {
        self.op("Cast", &[], &[Setting::Int("to", kind.into())])
    }

    /// Keeps the first axis, and gives the others these lengths.
    pub(super) fn shaped(self, dims: &[usize]) -> Self {
        let dims = [vec![0], signed(dims)].concat();
        self.op("Reshape", &[self.graph.ints(&dims)], &[])
    }

    /// A row of `f64` for each sample.
    pub(super) fn rows(self) -> Self {
        self.apply("Flatten").cast(DOUBLE)
    }

    /// A reduction such as `ReduceSum` along `axis`, which stays with length one.
    pub(super) fn reduce(self, operator: &str, axis: i64) -> Self {
        self.op(operator, &[self.graph.ints(&[axis])], &[])
    }

    /// Along the second axis.
    pub(super) fn squared_length(self) -> Self {
        (self * self).reduce("ReduceSum", 1)
    }

    /// Along the second axis.
    pub(super) fn length(self) -> Self {
        self.squared_length().apply("Sqrt")
    }

    /// Along the second axis.
    pub(super) fn log_sum_exp(self) -> Self {
        let most = self.reduce("ReduceMax", 1);
        let total = (self - most).apply("Exp").reduce("ReduceSum", 1);
        total.apply("Log") + most
    }

    /// The entries of this table at whole-numbered `positions`.
    pub(super) fn at(self, positions: Value) -> Self {
        self.op("Gather", &[positions.cast(INT64)], &[])
    }
}

macro_rules! arithmetic {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for Value<'_> {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                self.op(stringify!($operator), &[other], &[])
            }
        }

        impl $operator<f64> for Value<'_> {
            type Output = Self;
            fn $method(self, number: f64) -> Self {
                self.with(stringify!($operator), number)
            }
        }
    )*};
}
arithmetic!(Add add, Sub sub, Mul mul, Div div);

fn signed(values: &[usize]) -> Vec<i64> {
    values.iter().map(|&value| value as i64).collect()
}

fn batch_of(name: &str, elem_type: i32, dims: &[usize]) -> proto::ValueInfo {
    let any = proto::Dimension {
        dim_value: None,
        dim_param: Some("N".to_owned()),
    };
    let fixed = dims.iter().map(|&dim| proto::Dimension {
        dim_value: Some(dim as i64),
        dim_param: None,
    });
    let shape = Some(proto::Shape {
        dim: [any].into_iter().chain(fixed).collect(),
    });
    proto::ValueInfo {
        name: name.to_owned(),
        kind: Some(proto::Type {
            tensor_type: Some(proto::TensorType { elem_type, shape }),
        }),
    }
}
