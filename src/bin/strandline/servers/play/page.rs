//! The page's files, which are compiled into the program (chapter 22).

use strandline::web::WebSocket;

/// Pairs each file's name with its text.
macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}

pub const FILES: &[(&str, &str)] = files! {
    // What is there before any script runs.
    "index.html" "icon.svg" "join.css" "hud.css" "layout.css"
    // The network, and hiding its delay.
    "main.js" "connection.js" "delay.js" "protocol.js" "snapshot.js"
    "client.js" "movement.js" "prediction.js" "interpolation.js"
    // The canvas.
    "scene.js" "sea.js" "boats.js" "effects.js" "paint.js" "sound.js"
    // The controls and the words.
    "controls.js" "keys.js" "join.js" "hud.js" "chat.js" "panel.js" "dom.js"
};

/// Has `codec` serve every file.
pub fn add_to(codec: WebSocket) -> WebSocket {
    FILES.iter().fold(codec, |codec, &(name, text)| {
        let path = if name == "index.html" { "/".to_owned() } else { format!("/{name}") };
        let content_type = match name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        };
        codec.page(&path, content_type, text)
    })
}
