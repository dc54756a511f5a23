"""A LangGraph agent with one tool. LangChain traces itself, so there is no tracing code."""

import uuid

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from local_settings import MODEL, MODEL_KEY, MODEL_URL, trace_with_langsmith

trace_with_langsmith()


@tool
def look_up_order(order_id: str) -> str:
    """Say where an order is."""
    return f"Order {order_id} left the warehouse this morning."


model = ChatOpenAI(model=MODEL, base_url=MODEL_URL, api_key=MODEL_KEY).bind_tools([look_up_order])


def assistant(state: MessagesState) -> MessagesState:
    return {"messages": [model.invoke(state["messages"])]}


graph = StateGraph(MessagesState)
graph.add_node(assistant)
graph.add_node(ToolNode([look_up_order]))
graph.add_edge(START, "assistant")
graph.add_conditional_edges("assistant", tools_condition)
graph.add_edge("tools", "assistant")
agent = graph.compile(InMemorySaver(), name="support")

# LangGraph's thread becomes tracejudge's.
conversation = {"configurable": {"thread_id": str(uuid.uuid4())}}
for question in ("Where is order 1042?", "Thank you!"):
    state = agent.invoke({"messages": [("user", question)]}, conversation)
    print(state["messages"][-1].text)
