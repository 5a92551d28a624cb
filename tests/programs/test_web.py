"""WebSocket, TLS, metrics and Redis through the examples, against other people's implementations."""

import asyncio
import os
import subprocess
import unittest
import urllib.request

import websockets
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from browser import start_chromium
from harness import BUILD, CERTIFICATE, PATIENCE, TLS_FLAGS, GateClient, Server, example, free_port, needs, wait_until


@needs("websocket")
class WebSockets(unittest.IsolatedAsyncioTestCase):
    async def test_python_client_talks_to_message_echo(self):
        with Server("message_echo", "--framing", "websocket") as server:
            async with websockets.connect(f"ws://127.0.0.1:{server.port}/", max_size=None) as client:
                for message in ("héllo", b"\x00\xff", "", os.urandom(1 << 20)):
                    await client.send(message)
                    self.assertEqual(await client.recv(), message)
                await client.send(["in ", "three ", "parts"])
                self.assertEqual(await client.recv(), "in three parts")
                await asyncio.wait_for(await client.ping(), PATIENCE)
                with self.assertRaises(websockets.ConnectionClosed):
                    await client.send(bytes((1 << 20) + 1))
                    await client.recv()
                self.assertEqual(client.close_code, 1009)

    async def test_our_client_talks_to_a_python_server(self):
        async def shout(peer, *_):
            await (await peer.ping())
            await peer.send([(await peer.recv()).upper(), "!"])
            await peer.close(4000, "done")

        async with websockets.serve(shout, "127.0.0.1", 0) as server:
            port = str(server.sockets[0].getsockname()[1])
            client = await asyncio.create_subprocess_exec(BUILD / "tests/manual_websocket_client", port,
                                                          stdout=subprocess.PIPE)
            self.assertEqual((await client.communicate())[0], b"HELLO!\nclosed with 4000\n")


@needs("websocket")
class ArenaOnTheWeb(unittest.TestCase):
    def play_in_chromium(self, *flags):
        name = "<img src=x onerror=alert(1)>"
        with Server("arena", "--web-port", "0", "--creatures", "0", "--cores", "2", *flags) as server, \
                start_chromium() as browser:
            def place():
                return browser.execute_script("return game.players.find(player => player[0] === game.id)?.slice(1, 3)")

            browser.get(server.url)
            browser.find_element(By.ID, "name").send_keys(name, Keys.ENTER)
            x, y = wait_until(place)
            ActionChains(browser).key_down(Keys.LEFT if x > 800 else Keys.RIGHT).perform()
            wait_until(lambda: abs(place()[0] - x) >= 50)
            self.assertEqual(place()[1], y)

            native = GateClient(server)
            native.send(b"join\tnative\t1")
            native.await_message(b"welcome")
            browser.find_element(By.ID, "line").send_keys("<b>hi</b>", Keys.ENTER)
            self.assertEqual(native.await_message(b"chat").decode(), f"chat\t{name}\t<b>hi</b>")
            wait_until(lambda: browser.find_element(By.ID, "chat").text == f"{name} <b>hi</b>")
            self.assertEqual(browser.find_elements(By.TAG_NAME, "img"), [])
            wait_until(lambda: "Coroutines" in browser.find_element(By.ID, "stats").text)

    def test_chromium_joins_moves_and_chats_over_ws(self):
        self.play_in_chromium()

    @needs("tls")
    def test_chromium_joins_moves_and_chats_over_wss(self):
        self.play_in_chromium(*TLS_FLAGS)

    def test_promtool_accepts_the_metrics(self):
        with Server("arena", "--web-port", "0", "--cores", "2") as server:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(server.url + "metrics") as response:
                metrics = response.read()
        self.assertIn(b'cotick_tick_lateness_seconds_count{core="1"}', metrics)
        subprocess.run(["promtool", "check", "metrics"], input=metrics, check=True)

    @needs("tls")
    def test_openssl_client_gets_the_page_and_plain_text_gets_an_error(self):
        with Server("arena", "--web-port", "0", *TLS_FLAGS) as server:
            where = server.url.split("/")[2]

            def fetch(version):
                return subprocess.run(["openssl", "s_client", "-quiet", "-verify_return_error", "-CAfile", CERTIFICATE,
                                       version, "-cipher", "DEFAULT@SECLEVEL=0", "-connect", where],
                                      input=b"GET / HTTP/1.1\r\n\r\n", capture_output=True, timeout=PATIENCE).stdout

            self.assertIn(b"</html>", fetch("-tls1_3"))
            self.assertIn(b"</html>", fetch("-tls1_2"))
            self.assertEqual(fetch("-tls1_1"), b"")
            subprocess.run(["nc", "-N", *where.split(":")], input=b"GET / HTTP/1.1\r\n\r\n", capture_output=True)
            wait_until(lambda: "the peer does not speak TLS" in server.errors())


@needs("redis")
class ArenasOnRedis(unittest.TestCase):
    def start_redis(self, port):
        redis = subprocess.Popen(["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""],
                                 stdout=subprocess.DEVNULL)
        self.addCleanup(redis.wait)
        self.addCleanup(redis.kill)
        return redis

    def test_two_arenas_share_chat_and_scores_through_a_restart(self):
        port = free_port()
        redis = self.start_redis(port)
        flag = f"--redis=localhost:{port}"
        with Server("arena", flag) as busy, Server("arena", flag, "--creatures", "0") as quiet:
            speaker, listener = GateClient(busy), GateClient(quiet)
            speaker.send(b"join\tspeaker")
            listener.send(b"join\tlistener")

            def check_chat(text):
                for client in (listener, speaker):
                    client.send(b"pong")
                    client.await_message(b"stats\t2\t2")
                speaker.send(b"say\t" + text)
                self.assertEqual(listener.await_message(b"chat"), b"chat\tspeaker\t" + text)

            check_chat(b"before")
            subprocess.run([example("bots"), "--port", str(busy.port), "--seconds", "2", "--least-share", "0"],
                           check=True, stdout=subprocess.DEVNULL)
            listener.await_message(b"rank\t1")  # The quiet arena has no prey, so this score is from the other.

            redis.kill()
            for client in (listener, speaker):
                client.send(b"pong")
                client.await_message(b"stats\t1\t1")
            self.start_redis(port)
            check_chat(b"after")
            count_scores = ["redis-cli", "-p", str(port), "zcard", "arena:scores"]
            wait_until(lambda: subprocess.check_output(count_scores) != b"0\n")
