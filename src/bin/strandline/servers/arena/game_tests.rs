//! The arena as its players see it, through real sockets and on real files.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::time::Duration;
use std::{fs, thread};

use strandline::net::{NetworkService, Topology};
use strandline::observe::Logger;
use strandline::sim::{self, Simulation};

use super::{Arena, MAX_LINE};
use crate::cli::Result;
use crate::scratch::Scratch;
use crate::servers::scores::name::Name;
use crate::servers::scores::snapshot;
use crate::servers::scores::table::{Score, Scores};

struct Server {
    service: NetworkService,
    address: SocketAddr,
}

impl Server {
    fn start(data: &Scratch) -> Self {
        Self::with(data, Topology::PerWorker).unwrap()
    }

    fn with(data: &Scratch, topology: Topology) -> Result<Self> {
        let builder = Arena::service().drain_timeout(Duration::from_secs(60));
        let service = builder.threads(2).topology(topology).start()?;
        let arena = Arena::open(&service, data, MAX_LINE, &Logger::default())?;
        let address = service.listen("127.0.0.1:0", arena.lines(), move || arena.handler())?;
        Ok(Self { service, address: address.local_addr() })
    }

    fn connect(&self) -> Client {
        let stream = TcpStream::connect(self.address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let mut client = Client(BufReader::new(stream));
        assert!(client.hear().starts_with("welcome"));
        client
    }

    fn player(&self, name: &str) -> Client {
        let mut client = self.connect();
        assert!(client.ask(&format!("name {name}")).starts_with("ok name"));
        client
    }

    /// Sends `script` in one piece, half-closes, and returns all that comes back.
    fn run(&self, script: impl AsRef<[u8]>) -> Vec<String> {
        let client = self.connect();
        client.0.get_ref().write_all(script.as_ref()).unwrap();
        client.hang_up()
    }
}

struct Client(BufReader<TcpStream>);

impl Client {
    fn send(&self, line: &str) {
        self.0.get_ref().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    fn hear(&mut self) -> String {
        (&mut self.0).lines().next().expect("the arena hung up").unwrap()
    }

    fn ask(&mut self, line: &str) -> String {
        self.send(line);
        self.hear()
    }

    fn until_fin(self) -> Vec<String> {
        self.0.lines().map(|line| line.unwrap()).collect()
    }

    fn hang_up(self) -> Vec<String> {
        self.0.get_ref().shutdown(Shutdown::Write).unwrap();
        self.until_fin()
    }
}

#[test]
fn two_players_meet_talk_fight_leave_and_find_their_scores_after_a_restart() {
    let data = Scratch::new();
    let server = Server::start(&data);
    let (mut ada, mut bob) = (server.player("Ada"), server.player("bob"));
    assert_eq!(ada.ask("who"), "ok who Ada bob");
    assert_eq!([ada.ask("say hi,  bob"), bob.hear()], ["say Ada hi,  bob"; 2]);
    assert_eq!([bob.ask("tell ADA psst"), ada.hear()], ["ok tell", "tell bob psst"]);
    assert_eq!([bob.ask("hit ada 10"), ada.hear()], ["hit bob Ada hp=990"; 2]);
    assert_eq!([ada.ask("hit bob 1000"), bob.hear()], ["hit Ada bob hp=0"; 2]);
    assert_eq!([ada.hear(), bob.hear()], ["died bob by=Ada"; 2]);
    ada.send("quit\nping");
    assert_eq!(ada.until_fin().last().unwrap(), "bye");
    drop((bob, server.player("pacifist")));
    server.service.stop().unwrap();
    assert!(!fs::read_to_string(data.join("players.txt")).unwrap().contains("pacifist"));

    let server = Server::start(&data);
    assert_eq!(server.run("name ada"), ["ok name ada hp=990 kills=1 deaths=0"]);
    assert_eq!(server.run("name BOB"), ["ok name BOB hp=1000 kills=0 deaths=1"]);
}

#[test]
fn a_script_in_one_packet_with_a_half_close_is_answered_in_order() {
    for topology in [Topology::PerWorker, Topology::Shared] {
        let data = Scratch::new();
        let server = Server::with(&data, topology).unwrap();
        let _bob = server.player("bob");
        let (longest, too_long) = ("x".repeat(MAX_LINE - 4), "x".repeat(MAX_LINE - 3));
        let script = [
            ("\u{feff}who", "error choose a name first: name NAME"),
            ("name BOB", "error BOB is online already"),
            ("\r\n  NAME ada ", "ok name ada hp=1000 kills=0 deaths=0"),
            ("name eve", "error you are ada already"),
            ("hit bob 1", "hit ada bob hp=999"),
            ("ping", "pong"),
            ("hit ADA 1", "error you cannot hit yourself"),
            ("join Pit", "ok join Pit"),
            ("hit bob 1", "error bob is not in this room"),
            ("tell eve hi", "error eve is not online"),
            (&format!("say {too_long}"), "error a line may have at most 4096 bytes"),
            (&format!("say {longest}"), &format!("say ada {longest}")),
            ("say \x1b[2J", r"say ada \u{1b}[2J"),
            ("join LOBBY", "ok join LOBBY"),
            ("join lobby", "ok join lobby"),
            ("who", "ok who ada bob"),
        ];
        let (lines, answers): (Vec<_>, Vec<_>) = script.into_iter().unzip();
        assert_eq!(server.run(lines.join("\r\n")), answers, "{topology:?}");
        assert!(server.run("help").iter().all(|line| line.starts_with("help ")));
    }
}

#[test]
fn ten_attackers_at_once_cause_one_death_and_every_point_counts_once() {
    let data = Scratch::new();
    let server = Server::with(&data, Topology::Shared).unwrap();
    let mut victim = server.player("victim");
    let attackers: Vec<_> = (0..10).map(|number| server.player(&format!("a{number}"))).collect();
    // Twenty hits of 70, where fifteen are enough.
    attackers.iter().for_each(|attacker| attacker.send("hit victim 70\nhit victim 70"));
    let mut killer = String::new();
    for hits in 1..=15 {
        let line = victim.hear();
        let hp = 1000_u32.saturating_sub(70 * hits);
        let attacker = line.strip_suffix(&format!(" victim hp={hp}")).expect(&line);
        killer = attacker.replace("hit ", "");
    }
    assert_eq!(victim.hear(), format!("died victim by={killer}"));
    victim.hang_up();

    let heard: Vec<_> = attackers.into_iter().flat_map(Client::hang_up).collect();
    let refused = heard.iter().filter(|line| line.starts_with("error victim is"));
    assert_eq!(refused.count(), 5, "{heard:?}");
    assert!(server.run(format!("name {killer}"))[0].ends_with("kills=1 deaths=0"));
    assert!(server.run("name victim")[0].ends_with("hp=1000 kills=0 deaths=1"));
}

#[test]
fn a_player_who_comes_and_goes_under_fire_loses_no_hit_and_is_never_refused() {
    let data = Scratch::new();
    let server = Server::start(&data);
    let landed = thread::scope(|threads| {
        let script = "name ada\n".to_owned() + &"hit bob 1\n".repeat(40);
        let ada = threads.spawn(|| server.run(script));
        while !ada.is_finished() {
            server.player("bob").hang_up();
        }
        ada.join().unwrap().iter().filter(|line| line.starts_with("hit")).count()
    });
    let hp = 1000 - landed;
    assert_eq!(server.run("name bob"), [format!("ok name bob hp={hp} kills=0 deaths=0")]);
}

#[test]
fn a_room_hears_only_its_own_lines_and_is_forgotten_when_empty() {
    let data = Scratch::new();
    let server = Server::start(&data);
    let rooms = server.service.metrics().gauge("strandline_arena_rooms", "");
    let (mut ada, bob) = (server.player("ada"), server.player("bob"));
    assert_eq!([ada.ask("join pit"), ada.ask("say alone")], ["ok join pit", "say ada alone"]);
    assert_eq!(rooms.get(), 2);
    assert_eq!((bob.hang_up(), ada.hang_up()), (vec![], vec![]));
    assert_eq!(rooms.get(), 0);
}

#[test]
fn a_flood_is_slowed_and_a_stop_answers_what_was_read_and_says_bye() {
    Simulation::new().depth(0).check(|| {
        let server = sim::host("server", || {
            let service = Arena::service().start()?;
            let arena = Arena::open(&service, "data".as_ref(), MAX_LINE, &Logger::default());
            let arena = arena.map_err(std::io::Error::other)?;
            service.listen("0.0.0.0:9000", arena.lines(), move || arena.handler())?;
            service.run_until_signal()
        });
        let mut client = sim::TcpStream::connect(server.addr(9000))?;
        assert!(client.read_line()?.starts_with("welcome"));
        client.write_all("ping\n".repeat(400).as_bytes())?;
        (0..200).for_each(|_| assert_eq!(client.read_line().unwrap(), "pong"));
        assert_eq!(sim::now().as_secs_f64().round(), 1.0, "200 lines take about a second");
        server.interrupt();
        let rest = std::io::read_to_string(client)?;
        assert_eq!(rest, "pong\n".repeat(200) + "bye the arena is closing\n");
        server.wait();
        Ok(())
    });
}

#[test]
fn a_folder_that_is_in_use_or_damaged_is_named_and_left_alone() {
    let data = Scratch::new();
    let refusal = || Server::with(&data, Topology::Shared).err().unwrap();
    let server = Server::start(&data);
    assert!(refusal().to_string().contains(&format!("{} is already in use", data.display())));
    server.service.stop().unwrap();

    let snapshot = data.join("players.txt");
    fs::write(&snapshot, "milk and eggs").unwrap();
    let error = refusal();
    assert!(error.to_string().contains(&format!("{} is not an arena", snapshot.display())));
    assert_eq!((error.status(), fs::read(snapshot).unwrap()), (1, b"milk and eggs".to_vec()));
}

#[test]
fn a_misleading_name_is_refused_unless_it_has_a_score_already() {
    let (data, old) = (Scratch::new(), "\u{430}dmin");
    let players = [(Name::stored(old).unwrap(), Score { hp: 7, kills: 1, deaths: 0 })].into();
    let scores = Scores { players, ..Scores::default() };
    fs::write(data.join("players.txt"), snapshot::encode(0, &scores)).unwrap();
    let server = Server::start(&data);
    let mut owner = server.connect();
    assert_eq!(owner.ask(&format!("name {old}")), format!("ok name {old} hp=7 kills=1 deaths=0"));
    assert_eq!(server.player("bob").ask(&format!("tell {old} hello")), "ok tell");
    assert!(server.run("name \u{430}da")[0].starts_with("error a name may not mix scripts"));
}

#[test]
fn a_telnet_client_has_its_first_command_answered() {
    let data = Scratch::new();
    assert_eq!(Server::start(&data).run(b"\xff\xfb\x1f\xff\xfd\x01ping\r\0ping\r\n"), ["pong"; 2]);
}
