//! The cache and downloads, against a server on this machine.

#[cfg(feature = "hub")]
mod downloads;
#[cfg(feature = "hub")]
mod server;

use super::*;
use safetensors::tensor::{Dtype, TensorView};

const MODEL: Pretrained = Pretrained::Resnet18;
const HOME: &str = "/no such home";

fn hub(variables: &[(&str, &str)]) -> Hub {
    let find = |name: &str| variables.iter().find(|(key, _)| *key == name);
    Hub::from_variables(Path::new(HOME), |name| {
        find(name).map(|(_, value)| value.into())
    })
}

/// A file that passes for weights, and its checksum.
fn published() -> (Vec<u8>, String) {
    let zeros = vec![0; 600_000];
    let tensor = TensorView::new(Dtype::F32, vec![150_000], &zeros).unwrap();
    let bytes = safetensors::serialize([("layer1.0.conv2.weight", tensor)], None).unwrap();
    let checksum = Weights::from_bytes(&bytes).unwrap().checksum().to_owned();
    (bytes, checksum)
}

fn fetch(hub: &Hub, checksum: &str) -> Result<Weights> {
    hub.with_checksum(MODEL, checksum, &mut |_| ControlFlow::Continue(()))
}

#[test]
fn variables_take_precedence_as_in_the_python_client() {
    let all = [
        ("HF_HUB_CACHE", "/a"),
        ("HF_HOME", "/b"),
        ("XDG_CACHE_HOME", "/c"),
    ];
    for (skipped, cache) in ["/a", "/b/hub", "/c/huggingface/hub"].iter().enumerate() {
        assert_eq!(hub(&all[skipped..]).cache, PathBuf::from(cache));
    }
    let home = Path::new(HOME);
    assert_eq!(
        hub(&[("HF_HOME", "")]).cache,
        home.join(".cache/huggingface/hub")
    );
    assert_eq!(hub(&[("HF_HOME", "~/hf")]).cache, home.join("hf/hub"));
    assert!(hub(&[("HF_HUB_OFFLINE", "True")]).offline && !hub(&[("HF_HUB_OFFLINE", "0")]).offline);
    assert!(!format!("{:?}", hub(&[("HF_TOKEN", "secret")])).contains("secret"));
}

#[test]
fn the_token_is_the_variables_or_else_the_files() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, text: &str| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).to_str().unwrap().to_owned()
    };
    file("token", "of the login\r\n");
    let all = [
        ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1"),
        ("HF_TOKEN", "new"),
        ("HUGGING_FACE_HUB_TOKEN", "old"),
        ("HF_TOKEN_PATH", &file("other", "elsewhere")),
        ("HF_HOME", folder.path().to_str().unwrap()),
    ];
    let tokens = ["new", "old", "elsewhere", "of the login"].map(Some);
    for (skipped, token) in [&[None], &tokens[..], &[None]].concat().iter().enumerate() {
        assert_eq!(hub(&all[skipped..]).token.as_deref(), *token);
    }
    assert_eq!(hub(&[("HF_TOKEN_PATH", &file("blank", "\n"))]).token, None);
}

#[test]
fn the_offline_message_names_a_place_that_works() {
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().to_str().unwrap();
    let hub = hub(&[("HF_HUB_CACHE", cache), ("HF_HUB_OFFLINE", "1")]);
    let (bytes, checksum) = published();
    let message = fetch(&hub, &checksum).unwrap_err().to_string();
    assert!(message.contains("HF_HUB_OFFLINE") && message.contains("resnet18.a1_in1k/resolve"));

    let place = PathBuf::from(message.split_once("save it as ").unwrap().1);
    fs::create_dir_all(place.parent().unwrap()).unwrap();
    fs::write(&place, &bytes[..1000]).unwrap();
    assert!(
        fetch(&hub, &checksum)
            .unwrap_err()
            .to_string()
            .contains("damaged")
    );
    fs::write(&place, bytes).unwrap();
    assert_eq!(fetch(&hub, &checksum).unwrap().checksum(), checksum);
}
