"""cotick among other programs: behind real proxies, and under the system's settings and limits."""

import contextlib
import os
import shutil
import socket
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from browser import start_chromium
from harness import (BUILD, CERTIFICATE, PATIENCE, SANITIZED, TLS_FLAGS, GateClient, Server, free_port, needs,
                     on_each_driver, wait_until)

KEY = str(BUILD / "tests/key.pem")
CLIENT_HOST = "127.0.0.77"

HAPROXY = """
defaults
  timeout connect 5s
  timeout client 1m
  timeout server 1m
listen page
  mode http
  bind 127.0.0.1:{page} ssl crt {folder}/both.pem
  server arena 127.0.0.1:{arena.web_port} send-proxy-v2-ssl check
listen game
  mode tcp
  bind 127.0.0.1:{game}
  server arena 127.0.0.1:{arena.port} send-proxy check
"""

NGINX = """
load_module /usr/lib/nginx/modules/ngx_stream_module.so;
daemon off;
master_process off;
pid {folder}/pid;
events {{}}
stream {{
  proxy_protocol on;
  server {{ listen 127.0.0.1:{game}; proxy_pass 127.0.0.1:{arena.port}; }}
  server {{ listen unix:{folder}/web; proxy_pass 127.0.0.1:{arena.web_port}; }}
}}
http {{
  access_log off;
  client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
  uwsgi_temp_path {folder}; scgi_temp_path {folder};
  server {{
    listen 127.0.0.1:{page} ssl;
    ssl_certificate {folder}/both.pem;
    ssl_certificate_key {folder}/both.pem;
    location / {{
      proxy_pass http://unix:{folder}/web;
      proxy_http_version 1.1;
      proxy_set_header Host $host:$server_port;
      proxy_set_header Upgrade $http_upgrade;
      proxy_set_header Connection upgrade;
    }}
  }}
}}
"""


class Door:
    """Stands in for a server, so that a client comes through the proxy, from an address of its own."""

    def __init__(self, port):
        self.port = port

    def connect(self):
        client = socket.create_connection(("127.0.0.1", self.port), PATIENCE, (CLIENT_HOST, 0))
        self.client_address = "%s:%d" % client.getsockname()
        return client

    def is_open(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@needs("websocket", "tls")
class Proxies(unittest.TestCase):
    def play_behind(self, template, program, *flags):
        with Server("arena", "--web-port", "0", "--proxy-protocol", "--cores", "2") as arena, \
                tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
            page, game = Door(free_port()), Door(free_port())
            Path(folder, "both.pem").write_text(Path(CERTIFICATE).read_text() + Path(KEY).read_text())
            settings = Path(folder, "settings")
            settings.write_text(template.format(page=page.port, game=game.port, arena=arena, folder=folder))
            path = shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin")
            stack.callback(stack.enter_context(subprocess.Popen([path, *flags, settings])).kill)
            wait_until(lambda: page.is_open() and game.is_open())

            native = GateClient(game)
            native.send(b"join\tnative")
            native.send(b"whoami")
            self.assertEqual(native.await_message(b"you").decode(), "you\t" + game.client_address)

            browser = stack.enter_context(start_chromium())
            browser.get(f"https://127.0.0.1:{page.port}/")
            browser.find_element(By.ID, "name").send_keys("visitor", Keys.ENTER)
            wait_until(lambda: browser.execute_script("return game.players.some(player => player[0] === game.id)"))
            browser.find_element(By.ID, "line").send_keys("hello", Keys.ENTER)
            self.assertEqual(native.await_message(b"chat"), b"chat\tvisitor\thello")
            self.assertNotIn("PROXY", arena.errors())

    def test_the_arena_behind_haproxy(self):
        self.play_behind(HAPROXY, "haproxy", "-q", "-f")

    def test_the_arena_behind_nginx(self):
        self.play_behind(NGINX, "nginx", "-e", "stderr", "-c")


class System(unittest.TestCase):
    @on_each_driver
    def test_a_server_that_was_killed_can_be_started_again_at_once(self, driver):
        port = str(free_port())
        for _ in range(6):
            server = Server("echo", port=port, driver=driver)
            with server.log, server.process, server.connect() as client:
                client.sendall(b"x")
                self.assertEqual(client.recv(1), b"x")
                server.process.kill()

    @unittest.skipIf(SANITIZED, "a sanitizer needs terabytes of address space")
    @on_each_driver
    def test_peers_that_exhaust_the_address_space_end_alone(self, driver):
        limited = ["prlimit", f"--as={200 << 20}"]
        with Server("message_echo", "--framing", "u32", prefix=limited, driver=driver) as server, \
                contextlib.ExitStack() as stack:
            modest = GateClient(server, ">I")
            for _ in range(300):
                with contextlib.suppress(ConnectionError):
                    stack.enter_context(server.connect()).sendall(struct.pack(">I", 1 << 20) + bytes(1_000_000))
            wait_until(lambda: "short of memory" in server.errors())
            modest.send(b"still served")
            self.assertEqual(modest.receive(), b"still served")

    def handshakes(self, settings, *choices):
        """Whether each of OpenSSL's clients gets through, on a system with these settings for TLS."""
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(f"openssl_conf=a\n[a]\nssl_conf=b\n[b]\nsystem_default=c\n[c]\n{settings}\n")
            file.flush()
            with Server("arena", "--web-port", "0", *TLS_FLAGS, prefix=["env", "OPENSSL_CONF=" + file.name]) as arena:
                command = ["openssl", "s_client", "-connect", f"127.0.0.1:{arena.web_port}"]
                return [subprocess.run([*command, choice], input=b"", capture_output=True,
                                       timeout=PATIENCE).returncode == 0 for choice in choices]

    @needs("websocket", "tls")
    def test_a_higher_minimum_of_tls_in_the_systems_settings_holds(self):
        self.assertEqual(self.handshakes("MinProtocol=TLSv1.3", "-tls1_2", "-tls1_3"), [False, True])

    @needs("websocket", "tls")
    def test_a_client_cannot_choose_a_key_exchange_that_holds_the_loop(self):
        choices = ("-groups=ffdhe8192", "-groups=ffdhe8192:X25519", "-groups=ffdhe2048")
        self.assertEqual(self.handshakes("MinProtocol=TLSv1.2", *choices), [False, True, True])
