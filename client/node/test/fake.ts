import { once } from "node:events";
import net from "node:net";
import { setTimeout } from "node:timers/promises";

import { encodeFrame, type Frame, FrameReader, type Payload } from "../src/frames.js";

/** A request that a fake node has read, and the ways to answer it. */
export interface Request extends Frame {
  socket: net.Socket;
  reply(payload?: Payload): void;
  refuse(code: string, more?: Payload): void;
  push(type: string, payload: Payload): void;
}

/** A node on loopback that answers HELLO, HEARTBEAT and LOCATE itself, and leaves the rest to the test. */
export class FakeNode {
  address = "";
  peers: FakeNode[] = [this];
  leader: FakeNode = this;
  /** A frozen node answers nothing. */
  frozen = false;
  /** A node that is cut off lists the others as offline, and fails LOCATE. */
  cutOff = false;
  /** A node that is down hangs up on whoever connects. */
  down = false;
  connections = 0;
  /** If there are any, a login needs one of them. */
  passwords: string[] = [];
  readonly logins: Payload[] = [];

  readonly #requests: Request[] = [];
  readonly #server = net.createServer((socket) => {
    const reader = new FrameReader();
    this.connections++;
    socket.on("close", () => this.connections--);
    socket.on("error", () => socket.destroy());
    socket.on("data", (chunk) => [...reader.read(chunk)].forEach((frame) => this.#serve(socket, frame)));
    socket.unref();
    if (this.down) {
      socket.destroy();
    }
  });

  constructor(public name: string) {}

  /** Starts nodes that know of each other, and that the first leads. */
  static async pair(): Promise<[FakeNode, FakeNode]> {
    const nodes: [FakeNode, FakeNode] = [new FakeNode("a"), new FakeNode("b")];
    for (const node of nodes) {
      await once(node.#server.listen(0, "127.0.0.1").unref(), "listening");
      node.address = `127.0.0.1:${(node.#server.address() as net.AddressInfo).port}`;
      [node.peers, node.leader] = [nodes, nodes[0]];
    }
    return nodes;
  }

  get unread(): number {
    return this.#requests.length;
  }

  get nodes(): Payload[] {
    return this.peers.map((peer) => ({ name: peer.name, address: peer.address, online: peer === this || !this.cutOff }));
  }

  /** Returns the next request, which must have that type. */
  async next(type: string): Promise<Request> {
    await until(() => this.unread > 0);
    const request = this.#requests.shift();
    if (request?.type !== type) {
      throw new Error(`${this.name} got ${String(request?.type)}, not ${type}`);
    }
    return request;
  }

  #serve(socket: net.Socket, frame: Frame): void {
    const send = (type: string, corrId: number, payload: Payload) => socket.write(encodeFrame(type, corrId, JSON.stringify(payload)));
    const request: Request = {
      ...frame,
      socket,
      reply: (payload) => send(frame.type, frame.corrId, { success: true, ...payload }),
      refuse: (code, more) => send("ERROR", frame.corrId, { code, message: code, ...more }),
      push: (type, payload) => send(type, 0, payload),
    };
    const routine: Record<string, Payload> = {
      HELLO: { node: this.name, maxMessageSize: 1024, nodes: this.nodes, authRequired: this.passwords.length > 0 },
      HEARTBEAT: {},
      LOCATE: { leader: this.leader.name, mode: "classic" },
    };
    if (frame.type === "AUTH") {
      this.logins.push(frame.payload);
      if (this.passwords.length === 0 || this.passwords.some((password) => password === frame.payload.password)) {
        request.reply();
      } else {
        request.refuse("unauthenticated");
      }
    } else if (!(frame.type in routine)) {
      this.#requests.push(request);
    } else if (this.cutOff && frame.type === "LOCATE") {
      request.refuse("unavailable");
    } else if (!this.frozen) {
      request.reply(routine[frame.type]);
    }
  }
}

export async function until(condition: () => boolean): Promise<void> {
  for (const deadline = Date.now() + 30_000; !condition(); ) {
    if (Date.now() > deadline) {
      throw new Error(`gave up waiting for ${condition.toString()}`);
    }
    await setTimeout(1);
  }
}
