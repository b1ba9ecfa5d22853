//! The published weights, against their reference implementations. These tests download them, and CI
//! runs them: `cargo test --test backbone published -- --ignored`. The expected sums were printed by:
//!
//! ```python
//! import timm, torch, transformers
//! import torch.nn.functional as F
//! torch.set_grad_enabled(False)
//!
//! def waves(height, width):
//!     c, y, x = torch.meshgrid(*(torch.arange(n).double() for n in (3, height, width)), indexing="ij")
//!     image = (0.5 + 0.5 * (0.002 * x * y + 0.11 * x + c).sin() * (0.07 * y).cos()).float()
//!     mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
//!     return ((image - mean) / deviation)[None]
//!
//! def record(values):
//!     print([round(v, 5) for v in values.flatten().double().view(8, -1)[:, ::7].sum(1).tolist()])
//!
//! dino = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
//! output = dino(waves(224, 168), output_hidden_states=True)
//! record(output.pooler_output)
//! record(output.hidden_states[8][0, 1:][::24])
//!
//! resnet = timm.create_model("resnet18.a1_in1k", pretrained=True, features_only=True).eval()
//! stages = resnet(waves(128, 96))
//! record(stages[4].mean((2, 3)))
//! def tent(units, stride):
//!     offsets = torch.arange(units * stride // 8)[:, None] * 8 + 3.5 - torch.arange(units) * stride
//!     return F.normalize((max(8, stride) - offsets.abs()).relu(), p=1)
//! cells = [tent(s.shape[2], 2 << i) @ s[0] @ tent(s.shape[3], 2 << i).T for i, s in enumerate(stages)]
//! record(torch.cat(cells[1:4]).flatten(1).T[::24])
//! ```

use crate::small::{assert_near, flat, grid, waves};
use candle_core::{Device, Tensor};
use gpnd_backbone::{Backbone, Grid, Hub, Pretrained, Result, TensorBackbone};
use std::ops::ControlFlow;

fn record(values: &[f32]) -> Vec<f32> {
    let eighths = values.chunks(values.len() / 8);
    eighths
        .map(|eighth| eighth.iter().step_by(7).sum())
        .collect()
}

fn check(model: Pretrained, grid: Grid, [whole, patches]: [[f32; 8]; 2]) -> Result<()> {
    let weights = Hub::from_env().weights(model, |_| ControlFlow::Continue(()))?;
    let fast = Backbone::new(&weights)?;
    let width = fast.patch_grid(grid)?.channels;
    let fast = fast.features(&waves(grid), grid)?;
    let batch = Tensor::from_vec(waves(grid), &grid.batch(1), &Device::Cpu)?;
    let stock = TensorBackbone::new(&weights, &Device::Cpu)?.features(&batch)?;
    for found in [
        [fast.whole, fast.patches],
        [flat(&stock.whole), flat(&stock.patches)],
    ] {
        let some_patches: Vec<_> = found[1].chunks(width).step_by(24).collect();
        assert_near(&record(&found[0]), &whole, 1e-4);
        assert_near(&record(&some_patches.concat()), &patches, 1e-4);
    }
    Ok(())
}

#[test]
#[ignore = "downloads 88 MB"]
fn dinov2_small_matches_transformers() -> Result<()> {
    let expected = [
        [
            -2.66147, -4.60749, 4.51805, -9.99922, 0.50301, -7.00968, -15.55029, -3.39317,
        ],
        [
            1.75197, 1.54901, 1.09863, 0.82399, 0.39757, 0.92041, 0.30116, 0.44827,
        ],
    ];
    check(Pretrained::Dinov2Small, grid(224, 168, 3), expected)
}

#[test]
#[ignore = "downloads 47 MB"]
fn resnet18_matches_timm() -> Result<()> {
    let expected = [
        [
            6.16772, 3.21435, 2.1479, 4.42044, 4.9476, 3.16713, 5.96156, 4.0326,
        ],
        [
            116.10689, 100.26699, 104.11049, 78.83785, 86.20595, 96.07303, 87.53819, 108.08473,
        ],
    ];
    check(Pretrained::Resnet18, grid(128, 96, 3), expected)
}
