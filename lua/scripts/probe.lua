-- Does nothing, under the same conditions as an enqueue: a full or read-only server refuses it.

meta()
return 1
