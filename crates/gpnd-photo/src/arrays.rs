//! A model as named arrays, for a file to store.

use crate::layout::Descriptor;
use crate::legacy::Planes;
use crate::{Area, Error, Layout, MemoryBank, PatchModel, PhotoModel, Projection, Result};
use crate::{LinearManifolds, ManifoldArrays};
use std::collections::BTreeMap;

/// Keeps every sum of squares finite.
const LARGEST_VALUE: f32 = 1e15;

/// Flat arrays, by names such as `cover.members`.
pub type Arrays = BTreeMap<String, Vec<f32>>;

impl PhotoModel {
    /// All of the model but its [classes](Self::classes) and [unit of heat](Self::heat_unit).
    pub fn arrays(&self) -> Arrays {
        let mut arrays = Arrays::new();
        let mut put = |role: &str, named: &[(&str, &[f32])]| {
            let filled = named.iter().filter(|(_, values)| !values.is_empty());
            arrays.extend(filled.map(|(name, values)| (format!("{role}.{name}"), values.to_vec())));
        };
        if let Some(whole) = &self.whole {
            put("whole", &whole.arrays().named());
        }
        match &self.patches {
            Some(PatchModel::Planes(planes)) => {
                put("patches", &planes.manifolds.arrays().named());
                put("patches", &[("origin", &planes.origin)]);
                put("patches", &[("whitening", &planes.whitening)]);
            }
            Some(PatchModel::MemoryBank(bank)) => put("cover", &of_bank(bank)),
            None => {}
        }
        for (area, bank) in Area::ALL.into_iter().zip(&self.colours) {
            put(area.name(), &of_bank(bank));
        }
        if let Some(layout) = &self.layout {
            let descriptor = layout.descriptor();
            let named = [
                ("origin", descriptor.components().origin()),
                ("components", descriptor.components().matrix()),
                ("kinds", descriptor.kinds()),
            ];
            put("descriptor", &named);
            put("layout", &of_bank(layout.density()));
        }
        arrays
    }

    /// The reverse of [`Self::arrays`].
    ///
    /// # Errors
    /// If the parts do not make a model, or a value is out of range.
    pub fn from_arrays(mut arrays: Arrays, classes: Vec<usize>, heat_unit: f64) -> Result<Self> {
        let is_small = |value: &f32| value.abs() <= LARGEST_VALUE;
        let units = Self::LEAST_DISTANCE..=f32::MAX.into();
        // With no early exit, the test vectorises.
        let are_small = |values: &Vec<f32>| values.iter().fold(true, |all, it| all & is_small(it));
        if !arrays.values().all(are_small) || !units.contains(&heat_unit) {
            return Err(Error::Misshapen("a value of the model"));
        }
        let [has_whole, has_planes, has_bank] = ["whole", "patches", "cover"]
            .map(|role| arrays.contains_key(&format!("{role}.origin")));
        let whole = has_whole.then(|| LinearManifolds::new(manifolds(&mut arrays, "whole")));
        let mut model = Self {
            whole: whole.transpose()?,
            classes,
            patches: None,
            colours: Vec::new(),
            layout: None,
            heat_unit,
        };
        if has_planes {
            let whitening = take(&mut arrays, "patches", "whitening");
            let planes = Planes::new(manifolds(&mut arrays, "patches"), whitening)?;
            model.patches = Some(PatchModel::Planes(planes));
        } else if has_bank {
            model.patches = Some(PatchModel::MemoryBank(memory_bank(&mut arrays, "cover")?));
            for name in Area::ALL.map(Area::name) {
                if !arrays.contains_key(&format!("{name}.origin")) {
                    break;
                }
                model.colours.push(memory_bank(&mut arrays, name)?);
            }
            let has_colours = !model.colours.is_empty();
            let [origin, components, kinds] =
                ["origin", "components", "kinds"].map(|name| take(&mut arrays, "descriptor", name));
            model.layout = Some(Layout {
                descriptor: Descriptor::new(
                    Projection::new(origin, components)?,
                    kinds,
                    has_colours,
                )?
                .into(),
                density: memory_bank(&mut arrays, "layout")?,
            });
        }
        let scaled = model
            .colour_equivalents()
            .chain(model.layout_equivalent())
            .count();
        if !model.colours.is_empty() && scaled <= model.colours.len() {
            return Err(Error::Misshapen("the scale of a memory bank"));
        }
        let manifolds = model.whole().map_or(0, LinearManifolds::count);
        let is_whole = arrays.is_empty() && (has_whole || model.patches.is_some());
        if !is_whole || ![0, manifolds].contains(&model.classes.len()) {
            return Err(Error::Misshapen("the model's terms or classes"));
        }
        Ok(model)
    }
}

fn of_bank(bank: &MemoryBank) -> [(&str, &[f32]); 6] {
    let spread = std::slice::from_ref(&bank.spread);
    [
        ("origin", bank.whitening().origin()),
        ("whitening", bank.whitening().matrix()),
        ("members", bank.coreset()),
        ("added", bank.added()),
        ("usual", std::slice::from_ref(&bank.usual)),
        ("spread", if bank.spread > 0.0 { spread } else { &[] }),
    ]
}

fn memory_bank(arrays: &mut Arrays, role: &str) -> Result<MemoryBank> {
    let names = ["origin", "whitening", "members", "added", "usual", "spread"];
    let has_spread = arrays.contains_key(&format!("{role}.spread"));
    let [origin, whitening, coreset, added, usual, spread] =
        names.map(|name| take(arrays, role, name));
    let (usual, spread) = match (&usual[..], &spread[..]) {
        (&[usual], &[spread]) if spread > 0.0 => (usual, spread),
        (&[usual], []) if !has_spread => (usual, 0.0),
        _ => return Err(Error::Misshapen("a memory bank's usual distance")),
    };
    let mut bank = MemoryBank::new(Projection::new(origin, whitening)?, coreset, added, usual)?;
    bank.spread = spread;
    Ok(bank)
}

fn manifolds(arrays: &mut Arrays, role: &str) -> ManifoldArrays {
    ManifoldArrays {
        origin: take(arrays, role, "origin"),
        centres: take(arrays, role, "centres"),
        directions: take(arrays, role, "directions"),
    }
}

fn take(arrays: &mut Arrays, role: &str, name: &str) -> Vec<f32> {
    arrays.remove(&format!("{role}.{name}")).unwrap_or_default()
}
