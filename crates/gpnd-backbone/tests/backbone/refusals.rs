//! Weights and images that cannot be used.

use crate::small::{Tensors, grid, waves};
use candle_core::{DType, Device, Tensor};
use gpnd_backbone::{Backbone, Pretrained, Result, TensorBackbone, Weights};
use std::fs;

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}

#[test]
fn a_folder_is_read_and_other_weights_are_refused() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    assert_fails(Weights::open(&folder), "model.safetensors");
    let mut tensors = Tensors::resnet();
    fs::write(folder.path().join("model.safetensors"), tensors.bytes()).unwrap();
    let checksum = tensors.weights().checksum().to_owned();
    assert_eq!(
        Weights::open(&folder)?.verified(&checksum)?.family().name(),
        "ResNet"
    );

    tensors.0.get_mut("bn1.bias").unwrap().1[0] += 1.0;
    assert_fails(tensors.weights().verified(&checksum), "wrong backbone");
    Ok(())
}

#[test]
fn damaged_files_are_refused() {
    let bytes = Tensors::resnet().bytes();
    for len in [0, 7, 100, bytes.len() - 1] {
        assert_fails(
            Weights::from_bytes(&bytes[..len]),
            "not a complete safetensors",
        );
    }
    assert_fails(
        Weights::from_bytes(b"version https://git-lfs.github.com"),
        "git lfs pull",
    );
    assert_fails(
        Weights::from_bytes(&Tensors::default().bytes()),
        "the supported families are DINOv2 and ResNet",
    );
    let mut tensors = Tensors::resnet();
    tensors.add("bn1.running_var", &[16], -1.0);
    assert_fails(Backbone::new(&tensors.weights()), "negative variance");
    tensors.add("bn1.bias", &[16], f32::NAN);
    assert_fails(
        Weights::from_bytes(&tensors.bytes()),
        "bn1.bias is empty or not finite",
    );
}

#[test]
fn a_missing_or_misshapen_tensor_is_named() {
    for (mut tensors, name) in [
        (Tensors::dinov2(), "encoder.layer.3.mlp.fc2.weight"),
        (Tensors::dinov2(), "embeddings.position_embeddings"),
        (Tensors::resnet(), "layer3.0.downsample.0.weight"),
    ] {
        tensors.add(name, &[5, 2], 0.0);
        let misshapen = tensors.weights();
        tensors.0.remove(name);
        for weights in [misshapen, tensors.weights()] {
            assert_fails(Backbone::new(&weights), name);
            assert_fails(TensorBackbone::new(&weights, &Device::Cpu), name);
        }
    }
}

#[test]
fn unusable_images_are_refused() -> Result<()> {
    let weights = Tensors::dinov2().weights();
    let backbone = Backbone::new(&weights)?;
    for (grid, message) in [
        (grid(14, 14, 4), "1 or 3 channels"),
        (grid(0, 14, 3), "multiples of 14"),
        (grid(14, 20, 3), "multiples of 14"),
        (grid(14 << 20, 14 << 20, 3), "at most"),
        (grid(14, 14, 1), "needs 196 values, but has 3"),
    ] {
        assert_fails(backbone.features(&[0.0; 3], grid), message);
    }
    let mut image = waves(grid(14, 14, 1));
    image[9] = f32::NAN;
    assert_fails(backbone.features(&image, grid(14, 14, 1)), "NaN");
    let empty = Tensor::zeros((0, 14, 14, 3), DType::F32, &Device::Cpu)?;
    assert_fails(
        TensorBackbone::new(&weights, &Device::Cpu)?.features(&empty),
        "empty",
    );
    assert_fails(
        "resnet50".parse::<Pretrained>(),
        "dinov2-small, dinov2-base and resnet18",
    );
    Ok(())
}
