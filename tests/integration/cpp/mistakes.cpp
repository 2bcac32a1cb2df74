/* mistakes.cpp: each line that ends in a comment must be refused, with that in the message. */
#include <tingegc.hpp>

struct node : tinge::object {
    tinge::slot<node> next;

    static void slots(tinge::layout<node> &list)
    {
        list(&node::next);
    }
};

struct mixin {
    long count;
};

struct second : mixin, node {
    static void slots(tinge::layout<second> &list)
    {
        list.base<node>();
    }
};

struct only_now_virtual : node {
    virtual void act();
    static void slots(tinge::layout<only_now_virtual> &list)
    {
        list.base<node>();
    }
};

struct unlisted : node {
    tinge::slot<node> forgotten;
};

struct inner {
    tinge::slot<node> hidden;
    static void slots(tinge::layout<inner> &list)
    {
        list(&inner::hidden);
    }
};

struct shared : tinge::object, virtual inner {
    static void slots(tinge::layout<shared> &list)
    {
        list.base<inner>(); /* virtual base */
    }
};

struct by_reference : tinge::object {
    explicit by_reference(const node &);
};

void mistakes(tinge_thread *t, node *a, const node *b, mixin *part)
{
    tinge::local<mixin> of_part(t, part); /* only a class with tinge::object as a public base */
    tinge::make<second>(t);               /* must lie at the class's start */
    tinge::make<only_now_virtual>(t);     /* must lie at the class's start */
    tinge::make<unlisted>(t);             /* needs its own static void slots */
    tinge::make<by_reference>(t, *a);     /* pass an object by a pointer */
    tinge::make<shared>(t);
    a->next = b->next; /* delete */
    b->next(t) = a;    /* tinge_store_object_ */
    a = new node;      /* delete */
}
