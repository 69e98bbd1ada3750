// Shares a numbered list of tasks between this thread and worker threads. Each takes the next one when it is free.
import { once } from "node:events";
import fs from "node:fs";
import { type MessagePort, Worker } from "node:worker_threads";
import { attempt, causeOf } from "../common/errors.ts";

/** What a worker is started with. */
export interface Assignment<Data> {
  data: Data;
  taskCount: number;
  firstTask: number;
  /** Shared by all: the next task that nobody has taken. */
  next: Int32Array;
  /** Shared with the one worker: the task that it began last, or -1. */
  begun: Int32Array;
}

export interface Work<Data, Result> {
  /** A script that calls `serve`. */
  script: URL;
  data: Data;
  taskCount: number;
  /** The tasks before this one are for this thread alone. */
  firstShared: number;
  onResult(task: number, result: Result): void;
  onCrash(task: number, cause: string): void;
}

/** Half of Node's default, which saves 15 MB a worker and costs no time that can be measured. It limits no store. */
const YOUNG_HEAP = { maxYoungGenerationSizeMb: 24 };

const sharedNumber = (value: number): Int32Array => new Int32Array(new SharedArrayBuffer(4)).fill(value);

/** Under `ulimit -v`, a thread that finds no address space ends the whole process. */
const isAddressSpaceCapped = (): boolean =>
  /^Max address space +\d/m.test(attempt(() => fs.readFileSync("/proc/self/limits", "utf8")) ?? "");

/** A worker's whole life. */
export function serve(port: MessagePort, assignment: Assignment<unknown>, run: (task: number) => unknown): void {
  const { firstTask, taskCount, next, begun } = assignment;
  for (let task = firstTask; task < taskCount; task = Atomics.add(next, 0, 1)) {
    Atomics.store(begun, 0, task);
    port.postMessage([task, run(task)]);
  }
}

export class Workers<Data, Result> {
  readonly #work: Work<Data, Result>;
  readonly #next: Int32Array;
  readonly #running = new Map<Worker, Promise<void>>();
  /** Tasks for this thread: its own, and those of workers that could not start. */
  readonly #own: number[];

  constructor(work: Work<Data, Result>) {
    this.#work = work;
    this.#next = sharedNumber(work.firstShared);
    this.#own = Array.from({ length: work.firstShared }, (_, task) => task);
  }

  #takeShared(): number | undefined {
    const task = Atomics.add(this.#next, 0, 1);
    return task < this.#work.taskCount ? task : undefined;
  }

  /** The tasks for this thread. After the last it waits for the workers, unless `signal` stops it. */
  async *tasks(signal: AbortSignal | undefined): AsyncGenerator<number> {
    const take = (): number | undefined => this.#own.shift() ?? this.#takeShared();
    for (let task = take(); task !== undefined; task = take()) yield task;
    if (this.#running.size > 0 && !signal?.aborted) {
      const waiting = new AbortController();
      await Promise.race([
        Promise.all(this.#running.values()),
        ...(signal ? [once(signal, "abort", { signal: waiting.signal })] : []),
      ]);
      waiting.abort();
    }
    yield* this.#own;
  }

  /** Starts one worker, if a task is left for it. */
  add(): void {
    const firstTask = isAddressSpaceCapped() ? undefined : this.#takeShared();
    if (firstTask === undefined) return;
    const { script, data, taskCount, onResult, onCrash } = this.#work;
    const workerData: Assignment<Data> = { data, taskCount, firstTask, next: this.#next, begun: sharedNumber(-1) };
    // The calling program's flags, such as its loaders, are not for us.
    const worker = attempt(() => new Worker(script, { workerData, execArgv: [], resourceLimits: YOUNG_HEAP }));
    if (!worker) return void this.#own.push(firstTask);

    let finished = -1;
    let cause: string | undefined;
    worker.on("message", ([task, result]: [number, Result]) => {
      finished = task;
      onResult(task, result);
    });
    worker.on("error", (error) => {
      cause = causeOf(error);
    });
    // Node delivers every message before this event.
    const exit = new Promise<number>((resolve) => worker.on("exit", resolve)).then((status) => {
      const begun = Atomics.load(workerData.begun, 0);
      if (begun === -1) this.#own.push(firstTask);
      else if (begun !== finished) onCrash(begun, cause ?? `it exited with status ${status}`);
      this.#running.delete(worker);
    });
    this.#running.set(worker, exit);
  }

  /** Ends the workers, even in the middle of a task. */
  async stop(): Promise<void> {
    await Promise.all([...this.#running.keys()].map((worker) => worker.terminate()));
  }
}
