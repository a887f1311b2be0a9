//! Connections that a task makes to another server.

use super::*;

#[test]
fn a_client_sends_and_receives_at_once_through_a_transport() {
    Simulation::new().seeds(0..2).check(|| {
        let server = serve_with(one_worker, WebSocket::server().binary(), echo);
        let service = one_worker().pause_mark(8_000).start()?;
        let connector = service.connector(WebSocket::client("server", "/").binary());
        block_on(async {
            let mut connection = connector.connect_async(server.addr(PORT)).await?;
            let peer = connection.ask(|session| session.peer_addr()).await;
            assert_eq!(peer.unwrap()?, server.addr(PORT));
            let sender = connection.sender();
            let sending = spawn(async move {
                for number in 0..100 {
                    sender.send([number; 4000]).await.unwrap();
                }
            });
            for number in 0..100 {
                assert_eq!(connection.recv().await?, [number; 4000]);
            }
            Ok(sending.await?)
        })
    });
}

#[test]
fn a_connect_that_is_refused_fails_and_one_that_is_dropped_leaves_no_connection() {
    once().check(|| {
        let server = serve_with(one_worker, Lines::default(), echo);
        let service = one_worker().start()?;
        let connector = service.connector(Lines::default());
        let refused = block_on(connector.connect_async(server.addr(PORT + 1)));
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::ConnectionRefused);
        drop(connector.connect_async(server.addr(PORT)));
        sim::sleep(SECOND);
        assert_eq!((service.session_count(), service.clean_closes()), (0, 1));
        Ok(())
    });
}

#[test]
fn an_outbound_connection_at_rest_does_not_delay_a_stop() {
    once().check(|| {
        let server = serve_with(one_worker, Lines::default(), echo);
        let service = one_worker().start()?;
        let mut connection = block_on(async {
            let connector = service.connector(Lines::default());
            let mut connection = connector.connect_async(server.addr(PORT)).await?;
            connection.send("a").await?;
            assert_eq!(timeout(SECOND, connection.recv()).await??, b"a");
            Ok::<_, io::Error>(connection)
        })?;
        service.stop()?;
        assert!(sim::now() < SECOND);
        assert_eq!(block_on(connection.recv()), Err(RecvError::Ended(CloseReason::Stopped)));
        Ok(())
    });
}
