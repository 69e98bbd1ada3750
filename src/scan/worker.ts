// What a worker thread runs. The build bundles it, since loading each module would take longer than most jobs.
import { parentPort, workerData } from "node:worker_threads";
import { shareBetweenThreads } from "../storage/sqlite/driver.ts";
import { surveyStore } from "./survey-store.ts";
import type { WorkerData } from "./survey-stores.ts";
import type { Task } from "./tasks.ts";
import { type Assignment, serve } from "./workers.ts";

const assignment: Assignment<WorkerData> = workerData;
const { tasks, job, splitDatabases } = assignment.data;
shareBetweenThreads(splitDatabases);
if (parentPort) serve(parentPort, assignment, (index) => surveyStore(tasks[index] as Task, job));
