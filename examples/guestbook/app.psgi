# The demo's app. It stores each visit as a row in the PostgreSQL that its binding names,
# and answers with the latest rows.
use strict;
use warnings;

use DBI;
use Sys::Hostname;

sub database {
    my $source = "dbi:Pg:host=$ENV{DB_HOST};port=$ENV{DB_PORT};dbname=$ENV{DB_NAME};connect_timeout=3";
    return DBI->connect_cached($source, $ENV{DB_USER}, $ENV{DB_PASSWORD}, { RaiseError => 1, PrintError => 0, PrintWarn => 0 });
}

sub visit {
    my $db = database();
    $db->do('CREATE TABLE IF NOT EXISTS visits (id serial PRIMARY KEY, at timestamptz DEFAULT now(), pod text)');
    $db->do('INSERT INTO visits (pod) VALUES (?)', undef, hostname());

    my $rows = $db->selectall_arrayref(q{SELECT id, to_char(at, 'HH24:MI:SS'), pod FROM visits ORDER BY id DESC LIMIT 10});
    return join '', "The latest visits, from PostgreSQL:\n", map { sprintf "  visit %d at %s, served by %s\n", @$_ } @$rows;
}

sub text {
    my ($status, $body) = @_;
    return [ $status, [ 'Content-Type' => 'text/plain', 'Content-Length' => length $body ], [$body] ];
}

my %pages = (
    '/'        => \&visit,
    '/healthz' => sub { database(); "ok\n" },
);

sub {
    my $page = $pages{ $_[0]{PATH_INFO} } or return text(404, "There is no such page.\n");
    return text(503, "The guestbook has no database yet. Bind one to it.\n") unless $ENV{DB_HOST};

    my $body = eval { $page->() };
    return defined $body ? text(200, $body) : text(503, $@);
};
