/* A model, with what has been said to it and by it. A failure ends the program, with a message. */
#ifndef CHAT_CONVERSATION_H
#define CHAT_CONVERSATION_H

#include "common.h"

typedef struct conversation conversation;

conversation *conversation_start(const char *path, dp_device device);
void conversation_free(conversation *talk);

/* Streams a reply of at most `most` tokens to standard output, and its speed to standard error. */
void conversation_reply(conversation *talk, text message, int64_t most);

#endif
