//! The number types that arrays hold, and their conversion from bytes.

use half::f16;

/// A number type that a [`Dataset`](crate::Dataset) can be made from: `f32`, `f64`, or an integer
/// of 8 to 64 bits.
pub trait Element: sealed::Sealed {}

mod sealed {
    pub trait Sealed: bytemuck::Pod + Send + Sync {
        const NUMBER: super::Number;
    }
}

macro_rules! elements {
    ($($type:ty => $number:ident),*) => {$(
        impl Element for $type {}
        impl sealed::Sealed for $type {
            const NUMBER: Number = Number::$number;
        }
    )*};
}
elements!(u8 => U8, u16 => U16, u32 => U32, u64 => U64, i8 => I8, i16 => I16, i32 => I32, i64 => I64, f32 => F32, f64 => F64);

/// Values in memory, seen as bytes so that they share one code path with files.
pub(crate) trait Values: Send + Sync {
    fn bytes(&self) -> &[u8];
}

impl<T: Element> Values for Vec<T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }
}

/// How a value is stored. Readers put bytes in this machine's order first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Number {
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
}

macro_rules! converter {
    ($name:ident, $float:ty) => {
        /// Converts as many values as both slices hold.
        #[allow(clippy::unnecessary_cast, reason = "one body serves both float types")]
        pub(crate) fn $name(self, bytes: &[u8], out: &mut [$float]) {
            match self {
                Self::Bool => convert(bytes, out, |[byte]| u8::from(byte != 0) as $float),
                Self::U8 => convert(bytes, out, |[byte]| byte as $float),
                Self::U16 => convert(bytes, out, |b| u16::from_ne_bytes(b) as $float),
                Self::U32 => convert(bytes, out, |b| u32::from_ne_bytes(b) as $float),
                Self::U64 => convert(bytes, out, |b| u64::from_ne_bytes(b) as $float),
                Self::I8 => convert(bytes, out, |b| i8::from_ne_bytes(b) as $float),
                Self::I16 => convert(bytes, out, |b| i16::from_ne_bytes(b) as $float),
                Self::I32 => convert(bytes, out, |b| i32::from_ne_bytes(b) as $float),
                Self::I64 => convert(bytes, out, |b| i64::from_ne_bytes(b) as $float),
                Self::F16 => convert(bytes, out, |b| f16::from_ne_bytes(b).to_f32() as $float),
                Self::F32 => convert(bytes, out, |b| f32::from_ne_bytes(b) as $float),
                Self::F64 => convert(bytes, out, |b| f64::from_ne_bytes(b) as $float),
            }
        }
    };
}

impl Number {
    pub(crate) fn of<T: Element>() -> Self {
        T::NUMBER
    }

    pub(crate) fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    converter!(to_f32, f32);
    converter!(to_f64, f64);

    /// One value as text, exactly: 64-bit integers do not survive a float.
    pub(crate) fn to_text(self, bytes: &[u8]) -> String {
        let mut value = [0.0];
        self.to_f64(bytes, &mut value);
        match self {
            Self::U64 => bytemuck::pod_read_unaligned::<u64>(bytes).to_string(),
            Self::I64 => bytemuck::pod_read_unaligned::<i64>(bytes).to_string(),
            Self::F32 => (value[0] as f32).to_string(),
            _ => value[0].to_string(),
        }
    }
}

pub(crate) fn convert<const SIZE: usize, T>(
    bytes: &[u8],
    out: &mut [T],
    value: impl Fn([u8; SIZE]) -> T,
) {
    for (out, &bytes) in out.iter_mut().zip(bytes.as_chunks().0) {
        *out = value(bytes);
    }
}

/// A pixel of 8 bits, from 0 to 1.
pub(crate) fn from_byte(value: u8) -> f32 {
    f32::from(value) / 255.0
}

/// A pixel of 16 bits, from 0 to 1.
pub(crate) fn from_word(value: u16) -> f32 {
    f32::from(value) / 65535.0
}
