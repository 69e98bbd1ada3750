// node bench/build-store.js STORE HOME SESSIONS ROUNDS
// A process of its own, since libsql holds a database until exit, which would make it look in use.
import { buildStore } from "./stores.js";

const [name, home, sessions, rounds] = process.argv.slice(2);
console.log(JSON.stringify(buildStore(name, home, { sessions: Number(sessions), rounds: Number(rounds) })));
