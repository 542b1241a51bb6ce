// What LangChain's and LangGraph's agents share.

import { Command, MemorySaver } from "@langchain/langgraph";
import { ChatOpenAI } from "@langchain/openai";
import { CallError } from "toolgate-client";
import { stopOf } from "toolgate-client/langchain";
import { load, MODEL_URL, save, serve } from "./harness.js";

/** LangGraph's own checkpoints, kept in a file. Its SQLite saver would need a native module. */
class FileSaver extends MemorySaver {
  constructor() {
    super();
    Object.assign(this, load("checkpoints"));
  }

  async put(...parameters) {
    const config = await super.put(...parameters);
    this.#save();
    return config;
  }

  async putWrites(...parameters) {
    await super.putWrites(...parameters);
    this.#save();
  }

  #save() {
    save("checkpoints", { storage: this.storage, writes: this.writes });
  }
}

export const model = new ChatOpenAI({ model: "scripted", apiKey: "none", configuration: { baseURL: MODEL_URL } });
export const checkpointer = new FileSaver();

export function serveGraph(graph) {
  const thread = (run) => ({ configurable: { thread_id: run }, durability: "sync" });

  async function invoke(run, given) {
    try {
      const state = await graph.invoke(given, thread(run));
      if (state.__interrupt__) return "paused";
      return stopOf(state.messages) ? "stopped" : "finished";
    } catch (error) {
      if (error instanceof CallError) return "stopped";
      throw error;
    }
  }

  function start(run) {
    return invoke(run, { messages: [{ role: "user", content: run }] });
  }

  async function resume(run) {
    const saved = await graph.getState(thread(run));
    if (saved.tasks.some((task) => task.interrupts.length > 0)) {
      return invoke(run, new Command({ resume: { decisions: [{ type: "approve" }] } }));
    }
    return saved.next.length > 0 ? invoke(run, null) : start(run);
  }

  return serve({ start, resume });
}
